package body

import (
	"errors"
	"strings"
)

// Record types of MC-NBFX 2.1.1. A name that ends in A is the first of 26, one for each prefix letter.
const (
	nbfxEndElement           = 0x01
	nbfxComment              = 0x02
	nbfxArray                = 0x03
	nbfxShortAttribute       = 0x04
	nbfxShortXmlns           = 0x08
	nbfxDictionaryAttributeA = 0x0C
	nbfxShortElement         = 0x40
	nbfxDictionaryElementA   = 0x44
	nbfxEndOfElements        = 0x78
	nbfxFirstText            = 0x80

	// The four records at the start of a group of attributes or elements differ in these bits.
	nbfxHasPrefix    = 1
	nbfxInDictionary = 2
	// A text record with this bit also ends its element.
	nbfxWithEndElement = 1
)

// nbfxDecoder turns binary XML into text.
type nbfxDecoder struct {
	reader
	out     *output
	session []string // MC-NBFSE's strings, which last from one envelope to the next
	open    []string // the names of the elements that have not ended
}

func (d *nbfxDecoder) decode(payload []byte, hasStringTable bool) error {
	d.reader = newReader("NBFX", payload)
	if hasStringTable {
		table := newReader("StringTable", d.take("StringTable", d.varint("Size")))
		for table.Remaining() > 0 && table.Err() == nil {
			d.session = append(d.session, table.text("String"))
			if len(d.session) > MaxStrings {
				table.failf("String", "%w: more than %d strings", ErrLimit, MaxStrings)
			}
		}
		if err := table.Err(); err != nil {
			return err
		}
	}
	for d.Remaining() > 0 && d.ok() {
		d.record()
	}
	switch {
	case d.out.err != nil:
		return d.out.err
	case d.Err() != nil:
		return d.Err()
	case len(d.open) > 0:
		return errors.New("it ends inside an element")
	}
	return nil
}

func (d *nbfxDecoder) ok() bool { return d.Err() == nil && d.out.err == nil }

func isNBFXElement(record byte) bool { return nbfxShortElement <= record && record < nbfxEndOfElements }

func (d *nbfxDecoder) record() {
	switch record := d.Uint8("RecordType"); {
	case record == nbfxEndElement:
		d.endElement()
	case record == nbfxComment:
		d.out.write("<!--", escapeXML(d.text("Comment"), false), "-->")
	case record == nbfxArray:
		d.array()
	case isNBFXElement(record):
		d.startElement(record)
	case record >= nbfxFirstText:
		d.content(record&^nbfxWithEndElement, false)
		if record&nbfxWithEndElement != 0 {
			d.endElement()
		}
	default:
		d.failf("RecordType", "unexpected record 0x%02X", record)
	}
}

func (d *nbfxDecoder) startElement(record byte) {
	if len(d.open) == MaxDepth {
		d.fail("Element", errTooDeep)
	}
	name := d.name(record, nbfxShortElement, nbfxDictionaryElementA)
	d.open = append(d.open, name)
	d.out.write("<", name)
	for d.ok() && nbfxShortAttribute <= d.peek() && d.peek() < nbfxShortElement {
		d.attribute(d.Uint8("RecordType"))
	}
	d.out.write(">")
}

func (d *nbfxDecoder) endElement() {
	if len(d.open) == 0 {
		d.failf("EndElement", "no element is open")
		return
	}
	d.out.write("</", d.open[len(d.open)-1], ">")
	d.open = d.open[:len(d.open)-1]
}

func (d *nbfxDecoder) attribute(record byte) {
	if nbfxShortXmlns <= record && record < nbfxDictionaryAttributeA {
		d.out.write(" xmlns")
		if record&nbfxHasPrefix != 0 {
			d.out.write(":", escapeXML(d.text("Prefix"), true))
		}
		d.out.write(`="`, escapeXML(d.textOrEntry(record&nbfxInDictionary != 0), true), `"`)
		return
	}
	d.out.write(" ", d.name(record, nbfxShortAttribute, nbfxDictionaryAttributeA), `="`)
	d.content(d.Uint8("RecordType"), true)
	d.out.write(`"`)
}

// name reads the name of an element or attribute. Their records come in the same order: four from short on,
// then, from lettered on, 26 with a dictionary name and 26 with a spelled one.
func (d *nbfxDecoder) name(record, short, lettered byte) string {
	var prefix string
	inDictionary := (record-short)&nbfxInDictionary != 0
	if record >= lettered {
		prefix, inDictionary = letterPrefix(record-lettered), record-lettered < 26
	} else if (record-short)&nbfxHasPrefix != 0 {
		prefix = d.text("Prefix") + ":"
	}
	name := d.textOrEntry(inDictionary)
	if name == "" {
		d.failf("Name", "empty")
	}
	return escapeXML(prefix+name, true)
}

func letterPrefix(index byte) string { return string(rune('a'+index%26)) + ":" }

func (d *nbfxDecoder) textOrEntry(inDictionary bool) string {
	if !inDictionary {
		return d.text("String")
	}
	id := d.varint("DictionaryString")
	dictionary := soapDictionary[:]
	if id%2 == 1 {
		dictionary = d.session
	}
	if id/2 >= len(dictionary) {
		d.failf("DictionaryString", "no string has the id %d", id)
		return ""
	}
	return dictionary[id/2]
}

// nbfxArrayItems are the text records that an array may hold (MC-NBFX 2.3.3).
const nbfxArrayItems = "\xB5\x8B\x8D\x8F\x91\x93\x95\x97\xAF\xB1"

// array repeats one element for each of its values.
func (d *nbfxDecoder) array() {
	record := d.Uint8("RecordType")
	if !isNBFXElement(record) {
		d.failf("Array", "record 0x%02X is not an element", record)
		return
	}
	start := d.out.text.Len()
	d.startElement(record)
	startTag, name := d.out.text.String()[start:], d.open[len(d.open)-1]
	end, item, length := d.Uint8("EndElement"), d.Uint8("RecordType"), d.varint("Length")
	if end != nbfxEndElement || strings.IndexByte(nbfxArrayItems, item) < 0 || length == 0 {
		d.failf("Array", "bad end 0x%02X, item type 0x%02X or length %d", end, item, length)
	}
	for i := 0; i < length && d.ok(); i++ {
		if i > 0 {
			d.out.write("</", name, ">", startTag)
		}
		d.content(item&^nbfxWithEndElement, false)
	}
	d.endElement()
}
