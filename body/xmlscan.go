package body

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	xmlSpace = " \t\r\n"
	// xmlProlog is what XmlSerializer writes on Windows before the root.
	xmlProlog = "<?xml version=\"1.0\"?>\r\n"
)

var (
	xmlDeclaration = regexp.MustCompile(`^<\?xml\s[^>]*>\s*`)
	xmlReference   = regexp.MustCompile(`&[^;&]*;?`)
	xmlEntities    = map[string]string{"&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": `"`, "&apos;": "'"}
	errDTD         = errors.New("it has a DTD, which .NET's reader refuses")
)

func startsLikeXML(text string) bool {
	return strings.HasPrefix(strings.TrimLeft(text, xmlSpace), "<")
}

// xmlElement is an element as scanXML reports it, once it has ended.
type xmlElement struct {
	xml.StartElement
	depth       int // 0 for the root
	hasChildren bool
	text        []byte
}

func (e *xmlElement) isNil() bool {
	for _, a := range e.Attr {
		if a.Name == (xml.Name{Space: "http://www.w3.org/2001/XMLSchema-instance", Local: "nil"}) {
			return a.Value == "true" || a.Value == "1"
		}
	}
	return false
}

// newXMLDecoder parses a copy with references masked, so text must be taken from the original by its offsets.
// .NET writes control characters as references and keeps a CR in text. encoding/xml refuses the one and drops
// the other.
func newXMLDecoder(document string) *xml.Decoder {
	decoder := xml.NewDecoder(strings.NewReader(strings.ReplaceAll(strings.TrimRight(document, "\x00"), "&#", "__")))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	return decoder
}

// scanXML checks that a document is well formed and calls ended for each element, the root last.
func scanXML(document string, ended func(*xmlElement) error) error {
	decoder := newXMLDecoder(document)
	var open []xmlElement
	sawRoot := false
	for {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && sawRoot {
			return nil
		} else if errors.Is(err, io.EOF) {
			return errors.New("it has no root element")
		} else if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.Directive:
			return errDTD
		case xml.StartElement:
			switch {
			case len(open) == MaxDepth:
				return errTooDeep
			case len(open) > 0:
				open[len(open)-1].hasChildren = true
			case sawRoot:
				return fmt.Errorf("it has a second root element, %q", token.Name.Local)
			}
			sawRoot = true
			open = append(open, xmlElement{StartElement: token, depth: len(open)})
		case xml.EndElement:
			if err := ended(&open[len(open)-1]); err != nil {
				return err
			}
			open = open[:len(open)-1]
		case xml.CharData:
			raw := document[start:decoder.InputOffset()]
			if len(open) == 0 {
				if strings.Trim(raw, xmlSpace) != "" {
					return errors.New("it has text outside the root element")
				}
				continue
			}
			text, err := unescapeXML(raw)
			if err != nil {
				return err
			}
			open[len(open)-1].text = append(open[len(open)-1].text, text...)
		}
	}
}

func unescapeXML(raw string) (text string, err error) {
	if data, ok := strings.CutPrefix(raw, "<![CDATA["); ok {
		return strings.TrimSuffix(data, "]]>"), nil
	}
	if !strings.Contains(raw, "&") {
		return raw, nil
	}
	text = xmlReference.ReplaceAllStringFunc(raw, func(reference string) string {
		if entity, ok := xmlEntities[reference]; ok {
			return entity
		}
		digits, closed := strings.CutSuffix(strings.TrimPrefix(reference, "&#"), ";")
		base := 10
		if hex, ok := strings.CutPrefix(digits, "x"); ok {
			digits, base = hex, 16
		}
		code, invalid := strconv.ParseUint(digits, base, 31)
		if !closed || invalid != nil || code > utf8.MaxRune {
			err = fmt.Errorf("bad character reference %.20q", reference)
		}
		return string(rune(code))
	})
	return text, err
}

// escapeXML escapes no more than it must, as .NET's writers do. A CR is escaped because most readers would drop it.
func escapeXML(text string, inAttribute bool) string {
	var escaped strings.Builder
	for _, r := range text {
		switch {
		case r == '<':
			escaped.WriteString("&lt;")
		case r == '>':
			escaped.WriteString("&gt;")
		case r == '&':
			escaped.WriteString("&amp;")
		case r == '"' && inAttribute:
			escaped.WriteString("&quot;")
		case r < ' ' && (inAttribute || r != '\t' && r != '\n'), r == 0xFFFE, r == 0xFFFF:
			fmt.Fprintf(&escaped, "&#x%X;", r)
		default:
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// xmlLeaf returns an element that holds text. .NET's readers drop text of white space alone unless told to keep it.
func xmlLeaf(name, text string) string {
	attribute := ""
	if text != "" && strings.Trim(text, xmlSpace) == "" {
		attribute = ` xml:space="preserve"`
	}
	return "<" + name + attribute + ">" + escapeXML(text, false) + "</" + name + ">"
}
