package ldap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/wire"
)

// ErrTaken means that the directory has another queue manager for a host.
var ErrTaken = errors.New("the host has a queue manager in the directory")

// ErrOwnID means that the directory would not take a queue manager's GUID. By default it chooses them all.
var ErrOwnID = errors.New("the directory does not let a queue manager bring its own GUID")

// Join gives a host the objects of a queue manager (MS-MQDSSM 3.1.6.1.1), and returns the GUID that the
// queue manager must have. A zero id lets the directory choose. If the host has a queue manager other than
// id, Join returns that one's GUID and [ErrTaken]. A missing computer is made as a disabled account.
func (s *Source) Join(ctx context.Context, host string, id wire.GUID) (wire.GUID, error) {
	return use(ctx, s, func(c *conn) (wire.GUID, error) {
		computer, made, err := c.ensureComputer(host)
		if err != nil {
			return id, err
		}
		dn := child(computer, managerName)
		if e, err := c.read(dn, attrGUID); err == nil && guidOf(e, attrGUID) != id {
			return guidOf(e, attrGUID), fmt.Errorf("%w, %s", ErrTaken, guidOf(e, attrGUID))
		} else if !errors.Is(err, directory.ErrNotFound) {
			return id, err
		}
		no := flagText(false)
		values := map[string]string{
			"mSMQServiceType": "0", "mSMQOSType": "0", "mSMQForeign": no,
			"mSMQRoutingServices": no, "mSMQDsServices": no, "mSMQDependentClientServices": no, "mSMQSites": c.site(),
		}
		if !id.IsZero() {
			values[attrGUID] = string(id[:])
		}
		got, err := c.create(dn, classManager, values)
		if err != nil && made {
			_ = c.Del(ldap.NewDelRequest(computer, nil)) // left behind, it would serve the next try
		}
		if err != nil && !id.IsZero() && !errors.Is(err, directory.ErrOffline) {
			err = fmt.Errorf("%w: %w", ErrOwnID, err)
		}
		return got, err
	})
}

func (c *conn) ensureComputer(host string) (dn string, made bool, _ error) {
	name, _, _ := strings.Cut(host, ".")
	if _, err := netip.ParseAddr(host); err == nil {
		name = strings.NewReplacer(".", "-", ":", "-").Replace(host)
	}
	if e, err := c.computer(host); err == nil {
		return e.DN, false, nil
	} else if !errors.Is(err, directory.ErrNotFound) {
		return "", false, err
	}
	const disabledWorkstation, netBIOSLength = "4098", 15
	if len(name) > netBIOSLength {
		return "", false, fmt.Errorf("a computer's name is limited to %d characters, and %q has more", netBIOSLength, name)
	}
	dn = child(child(c.base, "Computers"), name)
	_, err := c.create(dn, classComputer, map[string]string{
		attrAccount: strings.ToUpper(name) + "$", attrDNSName: host, "userAccountControl": disabledWorkstation,
	})
	return dn, true, err
}

// site returns the GUID of the server's own site, or nothing. Windows expects a queue manager to have one.
func (c *conn) site() string {
	root, err := c.read("", "serverName")
	if err != nil {
		return ""
	}
	_, servers, _ := ancestry(root.GetEqualFoldAttributeValue("serverName"))
	_, dn, _ := ancestry(servers) // after a failure this is the root, which has no GUID
	site, err := c.read(dn, attrGUID)
	id, _ := valueOf(site, attrGUID, err)
	return string(id)
}

// Register adds a certificate to those of an account, as MQRegisterCertificate does, and returns the
// account's SID. The account is spelled as Settings.User is, or is a bare account name.
func (s *Source) Register(ctx context.Context, account string, der []byte) (wire.SID, error) {
	return use(ctx, s, func(c *conn) (wire.SID, error) {
		user, err := c.account(account)
		sid, err := valueOf(user, attrSID, err)
		if err != nil {
			return nil, fmt.Errorf("the account %q: %w", account, err)
		}
		list := user.GetEqualFoldRawAttributeValue(attrCertificates)
		if known, _ := directory.ParseCertificates(list); slices.ContainsFunc(known, func(other []byte) bool { return bytes.Equal(other, der) }) {
			return sid, nil
		}
		longer, digest, err := directory.AddCertificate(list, der)
		if err != nil {
			return nil, fmt.Errorf("the certificates of %s: %w", user.DN, err)
		}
		// Deleting the old value fails if another program has just changed it, so none is lost.
		change := ldap.NewModifyRequest(user.DN, nil)
		if len(list) > 0 {
			change.Delete(attrCertificates, []string{string(list)})
		}
		change.Add(attrCertificates, []string{string(longer)})
		if !slices.Contains(user.GetEqualFoldAttributeValues(attrDigests), string(digest)) {
			change.Add(attrDigests, []string{string(digest)})
		}
		return sid, c.modify(change)
	})
}

func (c *conn) account(name string) (*ldap.Entry, error) {
	attributes := []string{attrSID, attrCertificates, attrDigests}
	if strings.Contains(name, "=") {
		return c.read(name, attributes...)
	}
	if e, err := c.find(classUser, equal("userPrincipalName", name), attributes...); !errors.Is(err, directory.ErrNotFound) {
		return e, err
	}
	short, _, _ := strings.Cut(name[strings.LastIndexByte(name, '\\')+1:], "@")
	return c.find(classUser, equal(attrAccount, short), attributes...)
}
