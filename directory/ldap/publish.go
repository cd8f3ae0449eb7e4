package ldap

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-ldap/ldap/v3"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/wire"
)

// ownManager returns the object of the queue manager that publishes.
func (c *conn) ownManager(id wire.GUID) (*ldap.Entry, error) {
	manager, err := c.find(classManager, byGUID(id), attrKeys)
	if errors.Is(err, directory.ErrNotFound) {
		return nil, fmt.Errorf("%w; run msmq directory join", directory.ErrNotJoined)
	}
	return manager, err
}

// create adds an object, and returns the GUID that it got.
func (c *conn) create(dn, class string, values map[string]string) (wire.GUID, error) {
	add := ldap.NewAddRequest(dn, nil)
	add.Attribute(attrClass, []string{class})
	for attribute, value := range values {
		if value != "" {
			add.Attribute(attribute, []string{value})
		}
	}
	if err := c.Add(add); err != nil {
		return wire.GUID{}, fmt.Errorf("adding %s: %w", dn, classify(err))
	}
	e, err := c.read(dn, attrGUID)
	if err != nil {
		return wire.GUID{}, fmt.Errorf("reading %s: %w", dn, err)
	}
	return guidOf(e, attrGUID), nil
}

// update writes the values that differ, so that the object's time of change means something.
func (c *conn) update(e *ldap.Entry, values map[string]string) error {
	change := ldap.NewModifyRequest(e.DN, nil)
	for attribute, value := range values {
		switch {
		case value == string(e.GetEqualFoldRawAttributeValue(attribute)):
		case value == "":
			change.Replace(attribute, nil)
		default:
			change.Replace(attribute, []string{value})
		}
	}
	return c.modify(change)
}

func (c *conn) modify(change *ldap.ModifyRequest) error {
	if len(change.Changes) == 0 {
		return nil
	}
	if err := c.Modify(change); err != nil {
		return fmt.Errorf("changing %s: %w", change.DN, classify(err))
	}
	return nil
}

// Publish implements directory.Publisher. An object that is there keeps its GUID and its permissions.
func (s *Source) Publish(ctx context.Context, manager wire.GUID, q directory.Queue) (wire.GUID, error) {
	return use(ctx, s, func(c *conn) (id wire.GUID, _ error) {
		parent, err := c.ownManager(manager)
		if err != nil {
			return id, err
		}
		dn := queueDN(parent.DN, q.Name())
		e, err := c.read(dn, queueAttributes...)
		if errors.Is(err, directory.ErrNotFound) {
			return c.create(dn, classQueue, valuesOf(q))
		} else if err != nil {
			return id, err
		}
		if id = guidOf(e, attrGUID); id.IsZero() {
			return id, fmt.Errorf("%s exists, and the user may not read it", dn)
		}
		return id, c.update(e, valuesOf(q))
	})
}

// Withdraw implements directory.Publisher.
func (s *Source) Withdraw(ctx context.Context, manager wire.GUID, name string) error {
	return s.do(ctx, func(c *conn) error {
		parent, err := c.ownManager(manager)
		if err != nil {
			return err
		}
		if err := classify(c.Del(ldap.NewDelRequest(queueDN(parent.DN, name), nil))); !errors.Is(err, directory.ErrNotFound) {
			return err
		}
		return nil
	})
}

// Published implements directory.Publisher.
func (s *Source) Published(ctx context.Context, manager wire.GUID) (queues []directory.Queue, _ error) {
	parent, err := use(ctx, s, func(c *conn) (*ldap.Entry, error) { return c.ownManager(manager) })
	if err != nil {
		return nil, err
	}
	for q, err := range s.search(ctx, parent.DN, nil) {
		if err != nil {
			return nil, err
		}
		queues = append(queues, q)
	}
	return queues, nil
}

// PublishKeys implements directory.Publisher.
func (s *Source) PublishKeys(ctx context.Context, manager wire.GUID, keys []byte) error {
	return s.do(ctx, func(c *conn) error {
		e, err := c.ownManager(manager)
		if err != nil {
			return err
		}
		return c.update(e, map[string]string{attrKeys: string(keys)})
	})
}
