package engine

import (
	"fmt"
	"net/netip"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

const journalName = "journal"

func fold(name string) string { return packet.Fold(name) }

// hostKey gives each spelling of a host one form.
func hostKey(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	return fold(host)
}

// parseNames reads what a user typed for a queue: format names, a path, or the short form of a local path.
func parseNames(text string) ([]packet.FormatName, error) {
	if packet.IsFormatName(text) {
		names, err := packet.ParseFormatNames(text)
		if err != nil {
			return nil, invalid("%w", err)
		}
		return names, nil
	}
	path, err := packet.ParsePathName(text)
	if err != nil {
		return nil, invalid("%w", err)
	}
	return []packet.FormatName{directName(path.Host, path.Path)}, nil
}

func parseName(text string) (packet.FormatName, error) {
	names, err := parseNames(text)
	if err != nil {
		return packet.FormatName{}, err
	}
	if len(names) != 1 {
		return packet.FormatName{}, invalid("%q names %d queues, and only a destination may name several", text, len(names))
	}
	return names[0], nil
}

func directName(host string, path packet.QueuePath) packet.FormatName {
	protocol := packet.ProtocolOS
	if _, err := netip.ParseAddr(host); err == nil {
		protocol = packet.ProtocolTCP
	}
	return packet.FormatName{Kind: packet.FormatDirect, Protocol: protocol, Host: host, Path: path}
}

// ownName returns the name under which peers reach a local queue.
func (e *Engine) ownName(path packet.QueuePath) (packet.FormatName, error) {
	return packet.ParseFormatName(directName(e.config.Host, path).String())
}

// portable replaces the host ".", which would mean another host to a peer.
func (e *Engine) portable(name packet.FormatName) packet.FormatName {
	if name.Kind == packet.FormatDirect && name.Host == "." {
		return directName(e.config.Host, name.Path)
	}
	return name
}

// isLocal reports whether a name that a local program gave, or an acknowledgment goes to, is of this host.
func (e *Engine) isLocal(name packet.FormatName) bool {
	switch name.Kind {
	case packet.FormatDirect:
		if name.Protocol.IsHTTP() {
			return e.isOwnURL(name)
		}
		return e.aliases[hostKey(name.Host)]
	case packet.FormatPublic:
		return e.byInstance[name.GUID] != nil
	case packet.FormatPrivate, packet.FormatMachine:
		return name.GUID == e.id
	}
	return false
}

// rootOf returns the queue of a name, whatever its host and subqueue, or nil.
func (e *Engine) rootOf(name packet.FormatName) *box {
	switch name.Kind {
	case packet.FormatDirect:
		return e.byPath[pathKey(name.Path)]
	case packet.FormatMachine:
		return e.byPath[pathKey(packet.QueuePath{Kind: packet.PathSystem, Name: name.Path.Name})]
	case packet.FormatPublic:
		return e.byInstance[name.GUID]
	case packet.FormatPrivate:
		if b := e.byNumber[name.Number]; b != nil && b.Kind == kindPrivate && name.GUID == e.id {
			return b
		}
	}
	return nil
}

// inbox returns the queue that takes messages for a name, or nil. Subqueues and system queues take none.
func (e *Engine) inbox(name packet.FormatName) *box {
	if b := e.rootOf(name); b != nil && b.Kind != kindSystem && name.Path.Subqueue == "" {
		return b
	}
	return nil
}

func pathKey(path packet.QueuePath) packet.QueuePath {
	return packet.QueuePath{Kind: path.Kind, Name: fold(path.Name)}
}

func (e *Engine) parseLocal(text string) (packet.FormatName, error) {
	name, err := parseName(text)
	if err == nil && !e.isLocal(name) {
		err = invalid("%q is not on this host; the MSMQ session protocol only sends, so a remote queue cannot be read or managed", text)
	}
	return name, err
}

// find returns a local queue, and the name of the subqueue that text goes on to give.
func (e *Engine) find(text string) (root *box, subqueue string, err error) {
	name, err := e.parseLocal(text)
	if err != nil {
		return nil, "", err
	}
	root = e.rootOf(name)
	if root == nil || root.Kind == kindSystem && name.Path.Subqueue != "" {
		return nil, "", fmt.Errorf("%w: %q", queue.ErrNotFound, text)
	}
	return root, name.Path.Subqueue, nil
}

// sub returns a subqueue, or the queue itself for no name. It is nil for a subqueue that holds nothing.
func (b *box) sub(name string) *box {
	if name == "" {
		return b
	}
	return b.subs[fold(name)]
}

func (b *box) path() packet.QueuePath {
	path := packet.QueuePath{Kind: packet.PathPrivate, Name: b.root.Name}
	switch b.root.Kind {
	case kindPublic:
		path.Kind = packet.PathPublic
	case kindSystem:
		path.Kind = packet.PathSystem
	}
	return path
}

// String returns the name that users type.
func (b *box) String() string {
	switch b.Kind {
	case kindPrivate:
		return `private$\` + b.Name
	case kindPublic:
		return `.\` + b.Name
	case kindSystem:
		return "system$;" + b.Name
	case kindOutgoing:
		return b.Name
	}
	return b.root.String() + ";" + b.Name
}
