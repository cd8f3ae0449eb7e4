package ldap

import (
	"fmt"
	"hash/crc32"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/go-ldap/ldap/v3"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/wire"
)

// The classes and attributes of MS-MQDSSM 2.2.1 and 2.2.2.
const (
	classQueue    = "mSMQQueue"
	classManager  = "mSMQConfiguration"
	classAlias    = "msMQ-Custom-Recipient"
	classList     = "group"
	classComputer = "computer"
	classUser     = "user" // computers are users too

	attrClass         = "objectClass"
	attrGUID          = "objectGUID"
	attrSID           = "objectSid"
	attrDNSName       = "dNSHostName"
	attrAccount       = "sAMAccountName"
	attrMember        = "member"
	attrAlias         = "msMQ-Recipient-FormatName"
	attrKeys          = "mSMQEncryptKey"
	attrCertificates  = "mSMQSignCertificates"
	attrDigests       = "mSMQDigests"
	attrNameRest      = "mSMQQueueNameExt"
	attrLabel         = "mSMQLabelEx"
	attrType          = "mSMQQueueType"
	attrTransactional = "mSMQTransactional"
	attrJournal       = "mSMQJournal"
	attrQuota         = "mSMQQueueQuota"
	attrJournalQuota  = "mSMQQueueJournalQuota"
	attrAuthenticate  = "mSMQAuthenticate"
	attrPrivacy       = "mSMQPrivacyLevel"
	attrBasePriority  = "mSMQBasePriority"
	attrMulticast     = "MSMQ-MulticastAddress"
	attrCreated       = "whenCreated"
	attrModified      = "whenChanged"

	managerName = "msmq"
	timeLayout  = "20060102150405.0Z"
)

var queueAttributes = []string{
	attrGUID, attrNameRest, attrLabel, attrType, attrTransactional, attrJournal, attrQuota, attrJournalQuota,
	attrAuthenticate, attrPrivacy, attrBasePriority, attrMulticast, attrCreated, attrModified,
}

// A name of more than wholeName UTF-16 units keeps nameStart of them in its CN (3.1.6.7.2.5).
const wholeName, nameStart = 63, 55

var nameHashTable = crc32.MakeTable(0x9B619023) // gives the table of 2.2.5

// splitName returns a queue's CN, and what does not fit in it.
func splitName(name string) (cn, rest string) {
	units := utf16.Encode([]rune(name))
	if len(units) <= wholeName {
		return name, ""
	}
	hash := ^uint32(0) // Update inverts its state going in and out, and 2.2.5 does not
	for _, unit := range utf16.Encode([]rune(strings.ToLower(name))) {
		hash = crc32.Update(hash, nameHashTable, []byte{byte(unit >> 8), byte(unit)})
	}
	cut := nameStart
	if units[cut]&0xFC00 == 0xDC00 { // the second half of a pair
		cut--
	}
	return fmt.Sprintf("%s-%08x", string(utf16.Decode(units[:cut])), ^hash), string(utf16.Decode(units[cut:]))
}

// firstPart ends at the first comma that is not escaped. What follows keeps the server's own escapes.
var firstPart = regexp.MustCompile(`^(?s:[^\\,]|\\.)*,`)

// ancestry returns the value of the first part of a name, and the name of the parent.
func ancestry(dn string) (name, parent string, _ error) {
	parsed, err := ldap.ParseDN(dn)
	if err != nil || len(parsed.RDNs) < 2 || len(parsed.RDNs[0].Attributes) == 0 {
		return "", "", fmt.Errorf("the directory gave the name %.200q, which has no place in it", dn)
	}
	return parsed.RDNs[0].Attributes[0].Value, dn[len(firstPart.FindString(dn)):], nil
}

// pathOf returns a queue's computer and name (3.1.6.11.2.1), and its queue manager's object.
func pathOf(e *ldap.Entry) (computer, name, manager string, err error) {
	if name, manager, err = ancestry(e.DN); err == nil {
		if _, computer, err = ancestry(manager); err == nil {
			computer, _, err = ancestry(computer)
		}
	}
	const hashLength = 9
	if rest := e.GetEqualFoldAttributeValue(attrNameRest); rest != "" && len(name) > hashLength {
		name = name[:len(name)-hashLength] + rest
	}
	return computer, strings.ReplaceAll(name, `\`, ""), manager, err
}

func guidOf(e *ldap.Entry, attribute string) (id wire.GUID) {
	if raw := e.GetEqualFoldRawAttributeValue(attribute); len(raw) == len(id) {
		id = wire.GUID(raw)
	}
	return id
}

// ParseQueue reads an mSMQQueue object (3.1.6.11.2). It is directory.ErrNotFound if the user may list the
// object but not read its properties.
func ParseQueue(e *ldap.Entry) (directory.Queue, error) {
	text := e.GetEqualFoldAttributeValue
	flag := func(attribute string) bool { return strings.EqualFold(text(attribute), "TRUE") }
	number := func(attribute string, absent int64) int64 {
		if n, err := strconv.ParseInt(text(attribute), 10, 64); err == nil {
			return n
		}
		return absent
	}
	quota := func(attribute string) int64 {
		if kilobytes := uint32(number(attribute, -1)); kilobytes != math.MaxUint32 {
			return max(int64(kilobytes)<<10, 1) // zero would mean no limit
		}
		return 0
	}
	q := directory.Queue{
		Instance: guidOf(e, attrGUID), Label: text(attrLabel), Type: guidOf(e, attrType), Multicast: text(attrMulticast),
		Transactional: flag(attrTransactional), Journal: flag(attrJournal), Authenticate: flag(attrAuthenticate),
		Quota: quota(attrQuota), JournalQuota: quota(attrJournalQuota), BasePriority: int16(number(attrBasePriority, 0)),
		Privacy: directory.DefaultPrivacy,
	}
	if q.Instance.IsZero() {
		return q, directory.ErrNotFound
	}
	if level := number(attrPrivacy, -1); level >= 0 && level < int64(len(directory.Privacies)) {
		q.Privacy = directory.Privacies[level]
	}
	q.Created, _ = time.Parse(timeLayout, text(attrCreated)) // what the user may not read stays zero
	q.Modified, _ = time.Parse(timeLayout, text(attrModified))
	computer, name, _, err := pathOf(e)
	q.Path = computer + `\` + name
	return q, err
}

func flagText(b bool) string { return strings.ToUpper(strconv.FormatBool(b)) }

// quotaText gives kilobytes as the signed 32-bit number that the directory holds.
func quotaText(bytes int64) string {
	if bytes == 0 {
		return "-1"
	}
	return strconv.Itoa(int(int32(min((bytes-1)>>10+1, math.MaxUint32-1))))
}

// valuesOf returns the attributes that we publish (3.1.6.7.2.2). An empty one is to be absent.
func valuesOf(q directory.Queue) map[string]string {
	_, rest := splitName(q.Name())
	privacy := slices.Index(directory.Privacies, q.Privacy)
	if privacy < 0 {
		privacy = slices.Index(directory.Privacies, directory.DefaultPrivacy)
	}
	return map[string]string{
		attrNameRest: rest, attrLabel: q.Label, attrType: string(q.Type[:]), attrPrivacy: strconv.Itoa(privacy),
		attrTransactional: flagText(q.Transactional), attrJournal: flagText(q.Journal), attrAuthenticate: flagText(q.Authenticate),
		attrQuota: quotaText(q.Quota), attrJournalQuota: quotaText(q.JournalQuota),
	}
}
