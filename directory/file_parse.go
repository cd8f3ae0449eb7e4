package directory

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Listing is the content of a directory file.
type Listing struct {
	Queues []Queue
	Lists  map[wire.GUID][]packet.FormatName

	places   map[string]Place     // by the keys of a queue's PUBLIC= and DIRECT= names
	managers map[wire.GUID]string // the host to dial
}

// ParseFile reads a directory file:
//
//	[host app01]
//	id = 557358d1-9150-9595-4997-b6e611ea26c6
//	address = 192.0.2.7
//
//	[queue app01\orders]
//	id = 0b7c3c1e-52a4-4f0b-9d57-3f1c5a8e2d10
//	label = Orders
//
//	[list everyone]
//	id = 9d1f6a44-7e0c-4b53-8a21-c6b0e4f7a935
//	member = app01\orders
//
// Sections may come in any order, and a host needs none. A queue takes each [Property] as a key.
func ParseFile(r io.Reader) (*Listing, error) {
	sections, err := readSections(r)
	if err != nil {
		return nil, err
	}
	p := parser{
		Listing: &Listing{Lists: map[wire.GUID][]packet.FormatName{}, places: map[string]Place{}, managers: map[wire.GUID]string{}},
		hosts:   map[string]Place{}, lines: map[string]int{},
	}
	order := map[string]int{"host": 0, "queue": 1, "list": 2} // each refers to those before it
	for step, add := range []func(section) error{p.addHost, p.addQueue, p.addList} {
		for _, s := range sections {
			if turn, known := order[s.key]; !known {
				return nil, s.fail(fmt.Errorf("a heading begins with host, queue or list, not %.40q", s.key))
			} else if turn != step {
				continue
			}
			if err := add(s); err != nil {
				return nil, err
			}
		}
	}
	return p.Listing, nil
}

type parser struct {
	*Listing
	hosts map[string]Place
	lines map[string]int // where each name and id was first given
}

func (p *parser) once(s setting, what string) error {
	key := strings.ToLower(what)
	if line, seen := p.lines[key]; seen {
		return s.fail(fmt.Errorf("%s is on line %d too", what, line))
	}
	p.lines[key] = s.line
	return nil
}

// read returns a section's id, and passes its other settings on.
func (p *parser) read(s section, other func(setting) error) (id wire.GUID, err error) {
	given := map[string]bool{}
	for _, one := range s.settings {
		if given[one.key] && one.key != "member" {
			return id, one.fail(fmt.Errorf("%s is given twice under one heading", one.key))
		}
		if given[one.key] = true; one.key == "id" {
			id, err = wire.ParseGUID(one.value)
		} else {
			err = other(one)
		}
		if err != nil {
			return id, one.fail(err)
		}
	}
	if !id.IsZero() {
		return id, p.once(s.setting, "the id "+id.String())
	} else if s.key != "host" {
		return id, s.fail(fmt.Errorf("this %s needs a line id = GUID", s.key))
	}
	return id, nil
}

func checkHost(host string) error {
	if _, err := netip.ParseAddr(host); err == nil {
		return nil
	}
	if path, err := packet.ParsePathName(host + `\q`); err != nil || path.Host != host || host == "." || strings.Contains(host, ":") {
		return fmt.Errorf("%.100q is not a host name or an IP address", host)
	}
	return nil
}

func (p *parser) addHost(s section) (err error) {
	if err := checkHost(s.value); err != nil {
		return s.fail(err)
	}
	host := Place{Host: s.value}
	host.Manager, err = p.read(s, func(one setting) error {
		if one.key != "address" {
			return fmt.Errorf("a host has id and address, not %.40q", one.key)
		}
		host.Host = one.value
		return checkHost(one.value)
	})
	if p.hosts[strings.ToLower(s.value)] = host; !host.Manager.IsZero() {
		p.managers[host.Manager] = host.Host
	}
	return cmp.Or(err, p.once(s.setting, "the host "+s.value))
}

func (p *parser) addQueue(s section) error {
	path, err := packet.ParsePathName(s.value)
	if err != nil {
		return s.fail(err)
	}
	if checkHost(path.Host) != nil || path.Path.Kind != packet.PathPublic || path.Path.Subqueue != "" {
		return s.fail(errors.New(`only another host's public queue can be listed, as [queue HOST\NAME]`))
	}
	q := Queue{Path: path.String(), Privacy: DefaultPrivacy}
	q.Instance, err = p.read(s, func(one setting) error {
		c, err := Property(one.key).column()
		if err != nil {
			return err
		}
		if c.name == FormatName || c.name == Path || c.name == Instance {
			return fmt.Errorf("%s follows from the heading and the id", c.name)
		}
		return c.parse(&q, one.value)
	})
	place := p.hosts[strings.ToLower(path.Host)]
	place.Name, place.Host = PublicName(q.Instance), cmp.Or(place.Host, path.Host)
	place.Computer, place.Queue = path.Host, path.Path.Name
	p.Queues, p.places[place.Name.Key()], p.places[DirectName(path).Key()] = append(p.Queues, q), place, place
	return cmp.Or(err, p.once(s.setting, "the queue "+q.Path))
}

func (p *parser) addList(s section) error {
	var members []packet.FormatName
	id, err := p.read(s, func(one setting) error {
		if one.key != "member" {
			return fmt.Errorf("a list has id and member, not %.40q", one.key)
		}
		if packet.IsFormatName(one.value) {
			names, err := packet.ParseFormatNames(one.value)
			members = append(members, names...)
			return err
		}
		path, err := packet.ParsePathName(one.value)
		name := DirectName(path)
		if place, listed := p.places[name.Key()]; listed {
			name = place.Name
		}
		members = append(members, name)
		return err
	})
	p.Lists[id] = members
	return err
}

// DirectName returns the DIRECT= name that stands for a path.
func DirectName(path packet.PathName) packet.FormatName {
	protocol := packet.ProtocolOS
	if _, err := netip.ParseAddr(path.Host); err == nil {
		protocol = packet.ProtocolTCP
	}
	return packet.FormatName{Kind: packet.FormatDirect, Protocol: protocol, Host: path.Host, Path: path.Path}
}
