package body

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/msmq/msmq/wire"
)

// xmlRoot is a root element that XmlSerializer uses for a single value.
type xmlRoot struct {
	element string
	format  string // the name that Encode takes
	dotNet  string
	spell   func(typed string) (string, error) // checks a value and gives the spelling that .NET reads
}

var xmlRoots = []xmlRoot{
	{"string", "xml", "string", func(typed string) (string, error) { return typed, nil }},
	{"boolean", "xml-bool", "bool", speller(parseBool, strconv.FormatBool)},
	{"byte", "xml-int8", "sbyte", spellInt(8)},
	{"short", "xml-int16", "short", spellInt(16)},
	{"int", "xml-int32", "int", spellInt(32)},
	{"long", "xml-int64", "long", spellInt(64)},
	{"unsignedByte", "xml-uint8", "byte", spellUint(8)},
	{"unsignedShort", "xml-uint16", "ushort", spellUint(16)},
	{"unsignedInt", "xml-uint32", "uint", spellUint(32)},
	{"unsignedLong", "xml-uint64", "ulong", spellUint(64)},
	{"float", "xml-float32", "float", spellFloat(32)},
	{"double", "xml-float64", "double", spellFloat(64)},
	{"decimal", "xml-decimal", "decimal", spellDecimal},
	{"dateTime", "xml-date", "DateTime", speller(parseTime, spellTime)},
	{"guid", "xml-guid", "Guid", speller(wire.ParseGUID, wire.GUID.String)},
	{"base64Binary", "xml-bytes", "byte[]", nil},
}

func speller[T any](parse func(string) (T, error), format func(T) string) func(string) (string, error) {
	return func(typed string) (string, error) {
		value, err := parse(strings.TrimSpace(typed))
		if err != nil {
			return "", err
		}
		return format(value), nil
	}
}

func spellInt(bits int) func(string) (string, error) {
	return speller(intParser(bits), func(n int64) string { return strconv.FormatInt(n, 10) })
}

func spellUint(bits int) func(string) (string, error) {
	return speller(uintParser(bits), func(n uint64) string { return strconv.FormatUint(n, 10) })
}

func spellFloat(bits int) func(string) (string, error) {
	return speller(floatParser(bits), func(f float64) string { return formatFloat(f, bits) })
}

func spellDecimal(typed string) (string, error) {
	units, scale, err := parseDecimal(strings.TrimSpace(typed))
	if err != nil {
		return "", err
	}
	return formatDecimal(units, scale), nil
}

func spellTime(t typedTime) string {
	if t.hasZone {
		return t.Format(timeLayout + "Z07:00")
	}
	return t.Format(timeLayout)
}

func (root xmlRoot) encode(typed []byte) ([]byte, error) {
	if root.spell == nil {
		return []byte(xmlProlog + xmlLeaf(root.element, base64.StdEncoding.EncodeToString(typed))), nil
	}
	text, err := utf8Text(typed)
	if err == nil {
		text, err = root.spell(text)
	}
	return []byte(xmlProlog + xmlLeaf(root.element, text)), err
}

func isValueRoot(e *xmlElement) bool {
	return !e.hasChildren && slices.ContainsFunc(xmlRoots, func(root xmlRoot) bool { return root.element == e.Name.Local })
}

func decodeXML(document string) (Decoded, error) {
	decoded := Decoded{Format: XML, Text: strings.TrimRight(document, "\x00")}
	err := scanXML(document, func(e *xmlElement) error {
		if e.depth == 0 {
			decoded.Type = e.Name.Local
			if isValueRoot(e) && e.Name.Space == "" && !e.isNil() {
				decoded.Text = string(e.text)
			}
		}
		return nil
	})
	return decoded, err
}

var declaredEncoding = regexp.MustCompile(`encoding\s*=\s*["']([^"']*)`)

// encodeXMLDocument passes on a document that .NET's reader will accept.
func encodeXMLDocument(typed []byte) ([]byte, error) {
	document, err := utf8Text(typed)
	if err != nil {
		return nil, err
	}
	if !startsLikeXML(document) {
		return nil, errors.New("the text is not an XML document; the format xml sends text as a string")
	}
	document = strings.TrimLeft(document, xmlSpace)
	err = scanXML(document, func(e *xmlElement) error {
		if e.depth == 0 && isValueRoot(e) && e.Name.Space != "" {
			return fmt.Errorf(".NET's reader refuses a namespace on the root %q", e.Name.Local)
		}
		return nil
	})
	if err == nil {
		err = checkStrictXML(document)
	}
	// The bytes are UTF-8 by now, and .NET believes a declaration that says otherwise.
	declaration := xmlDeclaration.FindString(document)
	if name := declaredEncoding.FindStringSubmatch(declaration); name != nil && !strings.EqualFold(name[1], "utf-8") {
		document = xmlProlog + document[len(declaration):]
	}
	return []byte(document), err
}
