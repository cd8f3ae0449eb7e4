package ldap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Find implements directory.Source.
func (s *Source) Find(ctx context.Context, name packet.FormatName) (directory.Place, error) {
	return use(ctx, s, func(c *conn) (place directory.Place, err error) {
		var manager *ldap.Entry
		if place.Name = name; name.Kind == packet.FormatPrivate {
			manager, err = c.managerOf(name)
		} else {
			manager, err = c.findQueue(name, &place)
		}
		if err != nil {
			return place, err
		}
		place.Manager = guidOf(manager, attrGUID)
		place.Host, err = c.hostOf(manager)
		return place, err
	})
}

// findQueue fills in a public queue's names, and returns its queue manager.
func (c *conn) findQueue(name packet.FormatName, place *directory.Place) (*ldap.Entry, error) {
	var queue *ldap.Entry
	err := directory.ErrNotFound
	if name.Kind == packet.FormatPublic {
		queue, err = c.find(classQueue, byGUID(name.GUID), attrGUID, attrNameRest)
	} else if name.Kind == packet.FormatDirect && name.Path.Kind == packet.PathPublic {
		if queue, err = c.managerOf(name); err == nil {
			queue, err = c.read(queueDN(queue.DN, name.Path.Name), attrGUID, attrNameRest)
		}
	}
	if err != nil {
		return nil, err
	}
	if place.Name = directory.PublicName(guidOf(queue, attrGUID)); place.Name.GUID.IsZero() {
		return nil, directory.ErrNotFound
	}
	var manager string
	if place.Computer, place.Queue, manager, err = pathOf(queue); err != nil {
		return nil, err
	}
	return c.read(manager, attrGUID, attrKeys)
}

func queueDN(manager, name string) string {
	cn, _ := splitName(name)
	return child(manager, cn)
}

// managerOf returns the mSMQConfiguration object for a queue's name.
func (c *conn) managerOf(name packet.FormatName) (*ldap.Entry, error) {
	switch name.Kind {
	case packet.FormatPrivate:
		return c.find(classManager, byGUID(name.GUID), attrGUID, attrKeys)
	case packet.FormatDirect:
		computer, err := c.computer(name.Host)
		if err != nil {
			return nil, err
		}
		return c.read(child(computer.DN, managerName), attrGUID, attrKeys)
	}
	return c.findQueue(name, new(directory.Place))
}

func (c *conn) computer(host string) (*ldap.Entry, error) {
	return c.find(classComputer, "(|"+equal("cn", host)+equal(attrDNSName, host)+")", attrDNSName)
}

// hostOf prefers the computer's DNS name to its own.
func (c *conn) hostOf(manager *ldap.Entry) (string, error) {
	_, dn, err := ancestry(manager.DN)
	if err != nil {
		return "", err
	}
	computer, err := c.read(dn, attrDNSName)
	if err != nil {
		return "", err
	}
	name, _, err := ancestry(dn)
	return cmp.Or(computer.GetEqualFoldAttributeValue(attrDNSName), name), err
}

// Members implements directory.Source (MS-MQDSSM 3.1.6.9).
func (s *Source) Members(ctx context.Context, list wire.GUID) ([]packet.FormatName, error) {
	return use(ctx, s, func(c *conn) (members []packet.FormatName, _ error) {
		group, err := c.find(classList, byGUID(list), attrMember)
		if err != nil {
			return nil, err
		}
		// Past 1,500 values the server gives a part, under another name.
		names := group.GetEqualFoldAttributeValues(attrMember)
		if len(names) > directory.MaxMembers || slices.ContainsFunc(group.Attributes, func(a *ldap.EntryAttribute) bool { return strings.Contains(a.Name, ";") }) {
			return nil, fmt.Errorf("%w: %s has more than %d members", directory.ErrInvalid, group.DN, directory.MaxMembers)
		}
		for _, dn := range names {
			name, err := c.member(dn)
			if err != nil {
				return nil, err
			}
			members = append(members, name)
		}
		return members, nil
	})
}

func (c *conn) member(dn string) (name packet.FormatName, _ error) {
	e, err := c.read(dn, attrClass, attrGUID, attrAlias)
	if errors.Is(err, directory.ErrNotFound) {
		e = new(ldap.Entry)
	} else if err != nil {
		return name, err
	}
	is := func(class string) bool {
		return slices.ContainsFunc(e.GetEqualFoldAttributeValues(attrClass), func(other string) bool { return strings.EqualFold(class, other) })
	}
	switch id := guidOf(e, attrGUID); {
	case id.IsZero():
		err = errors.New("the user may not read it")
	case is(classQueue):
		name = directory.PublicName(id)
	case is(classList):
		name = packet.FormatName{Kind: packet.FormatDistributionList, GUID: id}
	case is(classAlias):
		name, err = packet.ParseFormatName(e.GetEqualFoldAttributeValue(attrAlias))
	default:
		err = errors.New("it is not a queue, a queue alias or a list")
	}
	if err != nil {
		return name, fmt.Errorf("%w: the member %s: %w", directory.ErrInvalid, dn, err)
	}
	return name, nil
}

// ExchangeKeys implements directory.Source.
func (s *Source) ExchangeKeys(ctx context.Context, queue packet.FormatName) ([]byte, error) {
	return use(ctx, s, func(c *conn) ([]byte, error) {
		manager, err := c.managerOf(queue)
		return valueOf(manager, attrKeys, err)
	})
}

// Certificates implements directory.Source.
func (s *Source) Certificates(ctx context.Context, user wire.SID) ([][]byte, error) {
	list, err := use(ctx, s, func(c *conn) ([]byte, error) {
		account, err := c.find(classUser, equal(attrSID, string(user)), attrCertificates)
		return valueOf(account, attrCertificates, err)
	})
	if err != nil {
		return nil, err
	}
	certificates, err := directory.ParseCertificates(list)
	if err != nil { // a damaged list vouches for nobody, and asking again will not mend it
		return nil, fmt.Errorf("%w: %w", directory.ErrNotFound, err)
	}
	return certificates, nil
}

// valueOf returns an attribute of what a lookup found.
func valueOf(e *ldap.Entry, attribute string, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	if value := e.GetEqualFoldRawAttributeValue(attribute); len(value) > 0 {
		return value, nil
	}
	return nil, directory.ErrNotFound
}
