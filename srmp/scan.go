package srmp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// element is an element of an envelope. A document lists them in the order of their start tags.
type element struct {
	space, name    string
	text           string // of an element without children
	end            int    // the index after its last descendant
	mustUnderstand bool
}

type binding struct{ prefix, space string }

// scanner reads XML 1.0 in UTF-8 with namespaces, and without DTDs. It exists because encoding/xml takes
// longer over an envelope than net/http does over the whole request: see BenchmarkScan.
type scanner struct {
	rest     string
	elements []element
	bindings []binding
}

var errCutShort = errors.New("the XML ends early")

func scan(document string, elements []element) ([]element, error) {
	if err := checkCharacters(document); err != nil {
		return nil, err
	}
	s := scanner{rest: strings.TrimPrefix(document, "\uFEFF"), elements: elements[:0], bindings: make([]binding, 0, 4)}
	err := s.skipMisc()
	if err == nil && !s.take("<") {
		err = errors.New("it is not XML")
	}
	if err == nil {
		err = s.element(1)
	}
	if err == nil {
		err = s.skipMisc()
	}
	if err == nil && s.rest != "" {
		err = errors.New("text follows the root element")
	}
	if err != nil {
		return nil, fmt.Errorf("at byte %d: %w", len(document)-len(s.rest), err)
	}
	return s.elements, nil
}

func isCharacter(r rune) bool {
	return r >= ' ' && r < 0xD800 || r == '\t' || r == '\n' || r == '\r' || r >= 0xE000 && r < 0xFFFE || r >= 0x10000 && r <= utf8.MaxRune
}

func checkCharacters(text string) error {
	// Printable ASCII goes eight bytes at a time: no byte has its top bit set, before or after taking 0x20 off.
	for ; len(text) >= 8; text = text[8:] {
		if word := binary.LittleEndian.Uint64([]byte(text[:8])); (word|(word-0x2020202020202020))&0x8080808080808080 != 0 {
			break
		}
	}
	if !utf8.ValidString(text) {
		return errors.New("it is not valid UTF-8")
	}
	for _, r := range text {
		if (r < ' ' || r >= 0xFFFE) && !isCharacter(r) {
			return fmt.Errorf("XML cannot hold the character %U", r)
		}
	}
	return nil
}

func (s *scanner) take(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *scanner) until(end string) (string, error) {
	text, rest, found := strings.Cut(s.rest, end)
	if !found {
		return "", errCutShort
	}
	s.rest = rest
	return text, nil
}

func (s *scanner) skipSpace() {
	for s.rest != "" && s.rest[0] <= ' ' {
		s.rest = s.rest[1:]
	}
}

// skipAside passes over a comment or a processing instruction, and reports whether one was there.
func (s *scanner) skipAside() (found bool, err error) {
	switch {
	case s.take("<!--"):
		_, err = s.until("-->")
	case s.take("<?"):
		_, err = s.until("?>")
	case strings.HasPrefix(s.rest, "<!"):
		err = errors.New("a DTD is not allowed")
	default:
		return false, nil
	}
	return true, err
}

func (s *scanner) skipMisc() error {
	for {
		s.skipSpace()
		if found, err := s.skipAside(); !found || err != nil {
			return err
		}
	}
}

var inName = func() (table [256]bool) {
	for c := range table {
		table[c] = c >= utf8.RuneSelf || c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= ':' || c == '_' || c == '-' || c == '.'
	}
	return table
}()

func (s *scanner) name() string {
	rest, n := s.rest, 0
	for n < len(rest) && inName[rest[n]] {
		n++
	}
	s.rest = rest[n:]
	return rest[:n]
}

// element reads what follows the "<" of a start tag, through the end tag.
func (s *scanner) element(depth int) error {
	index, bound := len(s.elements), len(s.bindings)
	tag := s.name()
	switch {
	case tag == "":
		return errors.New("a tag has no name")
	case depth > MaxDepth:
		return fmt.Errorf("elements nest deeper than %d", MaxDepth)
	case index == MaxElements:
		return fmt.Errorf("there are more than %d elements", MaxElements)
	}
	var e element
	empty, err := s.attributes(&e)
	if err == nil {
		e.space, e.name, err = s.resolve(tag)
	}
	s.elements = append(s.elements, e)
	if err == nil && !empty {
		e.text, err = s.content(tag, depth)
	}
	if e.end = len(s.elements); e.end > index+1 {
		e.text = ""
	}
	s.elements[index], s.bindings = e, s.bindings[:bound]
	return err
}

func (s *scanner) attributes(e *element) (empty bool, err error) {
	for range maxAttributes + 1 {
		if s.skipSpace(); s.take(">") {
			return false, nil
		} else if s.take("/>") {
			return true, nil
		}
		name, value, err := s.attribute()
		if err != nil {
			return false, err
		}
		if prefix, found := strings.CutPrefix(name, "xmlns:"); found && prefix != "" {
			s.bindings = append(s.bindings, binding{prefix, value})
		} else if name == "xmlns" {
			s.bindings = append(s.bindings, binding{"", value})
		} else if strings.HasSuffix(name, ":mustUnderstand") {
			e.mustUnderstand = value == "1"
		}
		if len(s.bindings) > maxAttributes {
			break
		}
	}
	return false, fmt.Errorf("an element has more than %d attributes or namespaces", maxAttributes)
}

func (s *scanner) attribute() (name, value string, err error) {
	name = s.name()
	s.skipSpace()
	assigned := s.take("=")
	switch s.skipSpace(); {
	case s.rest == "":
		err = errCutShort
	case name != "" && assigned && s.take(`"`):
		value, err = s.until(`"`)
	case name != "" && assigned && s.take("'"):
		value, err = s.until("'")
	default:
		err = errors.New("an attribute lacks its name or its quoted value")
	}
	if err == nil {
		value, err = expand(value)
	}
	return name, value, err
}

func (s *scanner) resolve(tag string) (space, name string, err error) {
	prefix, name, prefixed := strings.Cut(tag, ":")
	if !prefixed {
		prefix, name = "", tag
	} else if prefix == "" || name == "" {
		return "", "", fmt.Errorf("%.60q is not the name of an element", tag)
	}
	for i := len(s.bindings) - 1; i >= 0; i-- {
		if s.bindings[i].prefix == prefix {
			return s.bindings[i].space, name, nil
		}
	}
	if prefixed {
		err = fmt.Errorf("the prefix of <%.60s> is not declared", tag)
	}
	return "", name, err
}

// text reads up to the next "<".
func (s *scanner) text() (string, error) {
	rest, plain := s.rest, true
	for n := range len(rest) {
		switch rest[n] {
		case '&', '\r':
			plain = false
		case '<':
			if s.rest = rest[n:]; plain {
				return rest[:n], nil
			}
			return expand(rest[:n])
		}
	}
	return "", errCutShort
}

// content reads through an element's end tag, and returns the text that stands directly in it.
func (s *scanner) content(tag string, depth int) (string, error) {
	var earlier []byte
	for leaf := true; ; {
		text, err := s.text()
		if err != nil {
			return "", err
		}
		var literal string
		var aside bool
		if s.take("</") {
			if s.name() != tag {
				return "", fmt.Errorf("<%.60s> is closed by another tag", tag)
			}
			if s.skipSpace(); !s.take(">") {
				return "", fmt.Errorf("the end tag of <%.60s> is not closed", tag)
			}
			if len(earlier) > 0 {
				text = string(earlier) + text
			}
			return text, nil
		} else if s.take("<![CDATA[") {
			literal, err = s.until("]]>")
			literal = lineEnds.Replace(literal)
		} else if aside, err = s.skipAside(); !aside {
			s.rest, leaf = s.rest[1:], false
			err = s.element(depth + 1)
		}
		if err != nil {
			return "", err
		}
		if leaf {
			earlier = append(append(earlier, text...), literal...)
		}
	}
}

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	entities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "quot": '"', "apos": '\''}
)

// expand normalizes line ends and replaces references.
func expand(raw string) (string, error) {
	if strings.IndexByte(raw, '\r') >= 0 {
		raw = lineEnds.Replace(raw)
	}
	var expanded []byte
	for {
		before, rest, found := strings.Cut(raw, "&")
		if !found {
			return string(expanded) + raw, nil
		}
		name, rest, closed := strings.Cut(rest, ";")
		r := entities[name]
		if digits, numeric := strings.CutPrefix(name, "#"); numeric {
			base := 10
			if digits, numeric = strings.CutPrefix(digits, "x"); numeric {
				base = 16
			}
			number, _ := strconv.ParseUint(digits, base, 31) // a failure gives no character
			r = rune(number)
		}
		if !closed || !isCharacter(r) {
			return "", fmt.Errorf("%.20q is not a reference to a character", "&"+name)
		}
		expanded, raw = utf8.AppendRune(append(expanded, before...), r), rest
	}
}
