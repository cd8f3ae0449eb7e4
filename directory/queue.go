package directory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Queue is what a directory holds about a public queue (MS-MQDSSM 3.1.6.20.2).
type Queue struct {
	FormatName    packet.FormatName `json:"format_name,omitzero"` // Locate makes it from Instance
	Path          string            `json:"path,omitempty"`       // host\name
	Instance      wire.GUID         `json:"instance,omitzero"`
	Label         string            `json:"label,omitempty"`
	Type          wire.GUID         `json:"type,omitzero"`
	Transactional bool              `json:"transactional,omitempty"`
	Journal       bool              `json:"journal,omitempty"`
	Quota         int64             `json:"quota,omitempty"` // in bytes; zero is no limit, and compares as the largest
	JournalQuota  int64             `json:"journal_quota,omitempty"`
	Authenticate  bool              `json:"authenticate,omitempty"`
	Privacy       string            `json:"privacy,omitempty"` // one of Privacies
	BasePriority  int16             `json:"base_priority,omitempty"`
	Multicast     string            `json:"multicast,omitempty"`
	Created       time.Time         `json:"created,omitzero"` // times compare by whole seconds
	Modified      time.Time         `json:"modified,omitzero"`
}

// Privacies are the values of Queue.Privacy, each at the index that is its PROPID_Q_PRIV_LEVEL.
var Privacies = []string{"none", DefaultPrivacy, "required"}

// DefaultPrivacy takes both clear and encrypted messages.
const DefaultPrivacy = "optional"

// Name returns the part of the path after the host.
func (q Queue) Name() string {
	_, name, _ := strings.Cut(q.Path, `\`)
	return name
}

// Property names a field of Queue as JSON does.
type Property string

// The properties, with their MSMQ counterparts where the name does not tell.
const (
	FormatName    Property = "format_name"
	Path          Property = "path" // PROPID_Q_PATHNAME
	Instance      Property = "instance"
	Label         Property = "label"
	Type          Property = "type"
	Transactional Property = "transactional"
	Journal       Property = "journal"
	Quota         Property = "quota"
	JournalQuota  Property = "journal_quota"
	Authenticate  Property = "authenticate"
	Privacy       Property = "privacy" // PROPID_Q_PRIV_LEVEL
	BasePriority  Property = "base_priority"
	Multicast     Property = "multicast"
	Created       Property = "created"  // PROPID_Q_CREATE_TIME
	Modified      Property = "modified" // PROPID_Q_MODIFY_TIME
)

// column is all that can be done with one property.
type column struct {
	name    Property
	compare func(a, b *Queue) int
	parse   func(q *Queue, text string) error
	text    func(q *Queue) string
	copy    func(to, from *Queue)
}

// kind is how the values of one type are ordered, read and written.
type kind[T any] struct {
	compare func(a, b T) int
	parse   func(string) (T, error)
	text    func(T) string
}

func (k kind[T]) column(name Property, field func(*Queue) *T) column {
	return column{
		name:    name,
		compare: func(a, b *Queue) int { return k.compare(*field(a), *field(b)) },
		parse: func(q *Queue, text string) (err error) {
			*field(q), err = k.parse(text)
			return err
		},
		text: func(q *Queue) string { return k.text(*field(q)) },
		copy: func(to, from *Queue) { *field(to) = *field(from) },
	}
}

func by[T any, K cmp.Ordered](key func(T) K) func(a, b T) int {
	return func(a, b T) int { return cmp.Compare(key(a), key(b)) }
}

func same(text string) string { return text }

var (
	texts     = kind[string]{by(strings.ToLower), func(s string) (string, error) { return s, nil }, same}
	names     = kind[packet.FormatName]{by(packet.FormatName.Key), packet.ParseFormatName, packet.FormatName.String}
	guids     = kind[wire.GUID]{by(wire.GUID.String), wire.ParseGUID, wire.GUID.String}
	flags     = kind[bool]{by(strconv.FormatBool), parseFlag, strconv.FormatBool}
	quotas    = kind[int64]{by(func(n int64) uint64 { return uint64(n - 1) }), parseQuota, quotaText}
	privacies = kind[string]{by(func(s string) int { return slices.Index(Privacies, s) }), parsePrivacy, same}
	numbers   = kind[int16]{cmp.Compare[int16], parsePriority, func(n int16) string { return strconv.Itoa(int(n)) }}
	times     = kind[time.Time]{by(time.Time.Unix), parseTime, timeText}
)

var columns = []column{
	names.column(FormatName, func(q *Queue) *packet.FormatName { return &q.FormatName }),
	texts.column(Path, func(q *Queue) *string { return &q.Path }),
	guids.column(Instance, func(q *Queue) *wire.GUID { return &q.Instance }),
	texts.column(Label, func(q *Queue) *string { return &q.Label }),
	guids.column(Type, func(q *Queue) *wire.GUID { return &q.Type }),
	flags.column(Transactional, func(q *Queue) *bool { return &q.Transactional }),
	flags.column(Journal, func(q *Queue) *bool { return &q.Journal }),
	quotas.column(Quota, func(q *Queue) *int64 { return &q.Quota }),
	quotas.column(JournalQuota, func(q *Queue) *int64 { return &q.JournalQuota }),
	flags.column(Authenticate, func(q *Queue) *bool { return &q.Authenticate }),
	privacies.column(Privacy, func(q *Queue) *string { return &q.Privacy }),
	numbers.column(BasePriority, func(q *Queue) *int16 { return &q.BasePriority }),
	texts.column(Multicast, func(q *Queue) *string { return &q.Multicast }),
	times.column(Created, func(q *Queue) *time.Time { return &q.Created }),
	times.column(Modified, func(q *Queue) *time.Time { return &q.Modified }),
}

// Properties lists them all.
func Properties() (all []string) {
	for _, c := range columns {
		all = append(all, string(c.name))
	}
	return all
}

// column takes any letter case, and a dash for the underscore.
func (p Property) column() (*column, error) {
	name := Property(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(string(p))), "-", "_"))
	for i := range columns {
		if columns[i].name == name {
			return &columns[i], nil
		}
	}
	return nil, fmt.Errorf("%.60q is not a property; there are %s", p, strings.Join(Properties(), ", "))
}

// Text returns a property's value as a Restriction takes it. An unknown property has none.
func (q *Queue) Text(p Property) string {
	c, err := p.column()
	if err != nil {
		return ""
	}
	return c.text(q)
}

func parseFlag(text string) (bool, error) {
	i := slices.Index([]string{"false", "true", "no", "yes", "0", "1"}, strings.ToLower(text))
	if i < 0 {
		return false, fmt.Errorf("%.60q is neither true nor false", text)
	}
	return i%2 == 1, nil
}

func parseQuota(text string) (int64, error) {
	if strings.EqualFold(text, "none") {
		return 0, nil
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%.60q is neither a number of bytes, in digits alone, nor none", text)
	}
	return int64(n), nil
}

func quotaText(n int64) string {
	if n == 0 {
		return "none"
	}
	return strconv.FormatInt(n, 10)
}

func parsePrivacy(text string) (string, error) {
	if text = strings.ToLower(text); !slices.Contains(Privacies, text) {
		return "", fmt.Errorf("%.60q is not one of %s", text, strings.Join(Privacies, ", "))
	}
	return text, nil
}

func parsePriority(text string) (int16, error) {
	n, err := strconv.ParseInt(text, 10, 16)
	if err != nil {
		return 0, errors.New("a base priority is a number from -32768 to 32767")
	}
	return int16(n), nil
}

// parseTime takes a bare date as midnight UTC.
func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.60q is not a time such as 2026-01-31 or 2026-01-31T09:30:00Z", text)
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
