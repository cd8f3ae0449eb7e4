package body

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/msmq/msmq/wire"
)

const (
	// A chain of references, such as a linked list, has no bound. Past this depth an object is shown after the root.
	maxShownDepth = 32
	// A longer run of nulls, such as a list's spare capacity, is shown as its count.
	maxShownNulls = 4
)

// nrbfPrinter shows an object graph as JSON. Each object appears once, so cycles end.
type nrbfPrinter struct {
	objects  map[int32]*nrbfObject
	body     []byte
	out      *output
	deferred []int32
}

func showNRBF(objects map[int32]*nrbfObject, root int32, body []byte) (Decoded, error) {
	object := objects[root]
	if object.isString {
		return Decoded{Format: Binary, Type: "System.String", Text: object.json}, nil
	}
	p := nrbfPrinter{objects: objects, body: body, out: newOutput(len(body))}
	p.value(nrbfValue{n: root}, 0)
	for i := 0; i < len(p.deferred); i++ {
		p.out.write("\n")
		p.object(p.deferred[i], 0)
	}
	decoded := Decoded{Format: Binary, Type: "System.Array", Text: p.out.text.String()}
	if object.class != nil {
		decoded.Type = object.class.name
	}
	return decoded, p.out.err
}

func (p *nrbfPrinter) primitive(value nrbfValue) string {
	rest := p.body[value.n:]
	if fixed, ok := nrbfFixedValues[value.primitive]; ok {
		return fixed.format(littleEndian(rest[:fixed.size]), fixed.size)
	}
	return newReader("NRBF", rest).primitive(value.primitive)
}

func (p *nrbfPrinter) value(value nrbfValue, depth int) {
	if p.out.err != nil {
		return
	}
	object := p.objects[value.n]
	switch {
	case value.primitive != 0:
		p.out.write(p.primitive(value))
	case value.nulls() > maxShownNulls:
		p.out.write(fmt.Sprintf(`{"$nulls": %d}`, value.n))
	case value.null:
		p.out.write("null", strings.Repeat(", null", int(value.n)-1))
	case object.isString:
		p.out.write(quoteJSON(object.json))
	case !object.shown && depth < maxShownDepth:
		object.shown = true
		p.object(value.n, depth)
	default:
		if !object.shown {
			object.shown = true
			object.references++
			p.deferred = append(p.deferred, value.n)
		}
		p.out.write(fmt.Sprintf(`{"$ref": %d}`, value.n))
	}
}

// list writes the members of a JSON object or the items of an array, a line each.
type list struct {
	out     *output
	depth   int
	started bool
}

func (l *list) next() {
	if l.started {
		l.out.write(",")
	}
	l.started = true
	l.out.write("\n", strings.Repeat("  ", l.depth+1))
}

func (l *list) member(name string) {
	if l.out.err == nil {
		l.next()
		l.out.write(quoteJSON(name), ": ")
	}
}

func (l *list) end(bracket string) {
	if l.started {
		l.out.write("\n", strings.Repeat("  ", l.depth))
	}
	l.out.write(bracket)
}

func (p *nrbfPrinter) object(id int32, depth int) {
	if p.out.err != nil {
		return
	}
	object := p.objects[id]
	if text, ok := p.guidOf(object); ok && object.references == 1 {
		p.out.write(`"`, text, `"`)
		return
	}
	if object.class == nil && object.shape == nil && object.references == 1 {
		p.items(object, depth)
		return
	}
	p.out.write("{")
	members := list{out: p.out, depth: depth}
	if object.references > 1 {
		members.member("$id")
		p.out.write(strconv.Itoa(int(id)))
	}
	if object.class != nil {
		members.member("$type")
		p.out.write(quoteJSON(object.class.name))
		names := object.class.members
		for _, value := range object.values {
			places := max(1, value.nulls())
			if value.null {
				value.n = 1
			}
			for i := int32(0); i < places && p.out.err == nil; i++ {
				members.member(names[i])
				p.value(value, depth+1)
			}
			names = names[places:]
		}
	} else {
		p.shape(&members, object.shape)
		members.member("$items")
		p.items(object, depth+1)
	}
	members.end("}")
}

func (p *nrbfPrinter) shape(members *list, shape *nrbfShape) {
	if shape == nil {
		return
	}
	numbers := func(name string, values []int32) {
		members.member(name)
		p.out.write(strings.ReplaceAll(fmt.Sprint(values), " ", ", "))
	}
	numbers("$lengths", shape.lengths)
	if shape.lowerBounds != nil {
		numbers("$lowerBounds", shape.lowerBounds)
	}
}

func (p *nrbfPrinter) items(object *nrbfObject, depth int) {
	if object.json != "" {
		p.out.write(object.json)
		return
	}
	p.out.write("[")
	items := list{out: p.out, depth: depth}
	for _, value := range object.values {
		items.next()
		p.value(value, depth+1)
	}
	items.end("]")
}

// guidOf joins the eleven numbers of a System.Guid, which nobody can read apart.
func (p *nrbfPrinter) guidOf(object *nrbfObject) (text string, ok bool) {
	sizes := []int{4, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1}
	if object.class == nil || object.class.name != "System.Guid" || len(object.values) != len(sizes) {
		return "", false
	}
	var id []byte
	for i, value := range object.values {
		if value.primitive == 0 {
			return "", false
		}
		n, err := strconv.ParseInt(p.primitive(value), 10, 32)
		if err != nil {
			return "", false
		}
		id = binary.LittleEndian.AppendUint32(id, uint32(n))[:len(id)+sizes[i]]
	}
	return wire.GUID(id).String(), true
}
