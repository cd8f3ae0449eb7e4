package wireshark

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// node is a header or a field. A header's children are all that any specimen had in it, in wire order.
type node struct {
	id, name   string
	isHeader   bool
	children   []*node
	format     wire.Format
	size       int
	isConstant bool
	value      uint64
}

var (
	wordStart  = regexp.MustCompile(`([a-z])([A-Z])|([A-Z])([A-Z][a-z])`)
	shortNames = map[string]string{
		"EstablishConnectionHeader": "establish", "ConnectionParametersHeader": "parameters", "MessagePropertiesHeader": "properties",
		"MultiQueueFormatHeader": "multi_queue", "MQFFormatNameElement": "element", "MQFSignatureHeader": "signature",
		"OrderAckBody": "order_ack", "FinalAckBody": "final_ack",
	}
)

// childID names a header or field for display filters: UserHeader's SentTime is msmq.user.sent_time.
func childID(parent, name string) string {
	id, ok := shortNames[name]
	if !ok {
		id = strings.TrimSuffix(strings.ToLower(wordStart.ReplaceAllString(name, "${1}${3}_${2}${4}")), "_header")
	}
	return strings.TrimPrefix(parent+"."+id, ".")
}

func bitsID(field string, part wire.Bits) string { return field + "." + strings.ToLower(part.Name) }

// isAlignment tells the padding that comes and goes with the offset from a field of that name.
func isAlignment(f wire.Field) bool { return f.Name == "Padding" && f.Length < 4 }

// learner merges what it observes into a layout.
type learner struct {
	open    []place
	refuses func(offset int) bool // whether the decoder refuses a change to the field at offset
}

type place struct {
	header *node
	next   int // where a child that is new goes
}

func (l *learner) child(name string) *node {
	at := &l.open[len(l.open)-1]
	i := slices.IndexFunc(at.header.children, func(n *node) bool { return n.name == name })
	if i < 0 {
		i = at.next
		at.header.children = slices.Insert(at.header.children, i, &node{id: childID(at.header.id, name), name: name})
	}
	at.next = i + 1
	return at.header.children[i]
}

func (l *learner) Enter(header string, _ int) {
	n := l.child(header)
	n.isHeader = true
	l.open = append(l.open, place{header: n})
}

func (l *learner) Leave(int) { l.open = l.open[:len(l.open)-1] }

func (l *learner) Field(f wire.Field) {
	if !isAlignment(f) {
		n := l.child(f.Name)
		n.format, n.size, n.value = f.Format, f.Length, f.Value
		n.isConstant = f.Kind == wire.KindHex && f.Names == nil && l.refuses(f.Offset)
	}
}

// learnLayouts returns a layout for each kind of packet, and for the bodies of the two transactional acknowledgments.
func learnLayouts() (map[string]*node, error) {
	layouts := map[string]*node{}
	learnerOf := func(name string, refuses func(int) bool) *learner {
		if layouts[name] == nil {
			layouts[name] = &node{}
		}
		return &learner{open: []place{{header: layouts[name]}}, refuses: refuses}
	}
	learn := func(name string, raw []byte, decode func([]byte, wire.Observer) error) error {
		return decode(raw, learnerOf(name, func(offset int) bool {
			changed := slices.Clone(raw)
			changed[offset]++
			return errors.Is(decode(changed, nil), wire.ErrBadValue)
		}))
	}
	raws, err := specimens()
	if err != nil {
		return nil, err
	}
	for _, raw := range raws {
		var p packet.Packet
		if err := p.Decode(raw, nil); err != nil {
			return nil, err
		}
		if err := learn(p.Kind.String(), raw, new(packet.Packet).Decode); err != nil {
			return nil, err
		}
		if _, ok := p.Message.TxAck(); ok {
			p.Message.ObserveTxAck(learnerOf("tx_ack", func(int) bool { return false }))
		}
	}
	ping, _ := packet.Ping{}.AppendBinary(nil)
	return layouts, learn("ping", ping, new(packet.Ping).Decode)
}
