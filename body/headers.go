package body

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// HeaderKind names a library that keeps its headers in a message's Extension.
type HeaderKind string

// The kinds of headers.
const (
	NServiceBus HeaderKind = "nservicebus" // XML: an ArrayOfHeaderInfo
	Rebus       HeaderKind = "rebus"       // JSON: one flat object of strings
)

// Header is one key and its value.
type Header struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	Null  bool   `json:"null,omitempty"` // there is no value, not even an empty one
}

// Headers are the pairs of an Extension, in their order.
type Headers struct {
	Kind  HeaderKind `json:"kind"`
	Pairs []Header   `json:"pairs"`
}

// Get returns the value of a key.
func (h Headers) Get(key string) (value string, found bool) {
	for _, pair := range h.Pairs {
		if pair.Key == key {
			return pair.Value, true
		}
	}
	return "", false
}

// MessageType returns the .NET type that the headers name for the body, if any.
func (h Headers) MessageType() string {
	key := "rbs2-msg-type"
	if h.Kind == NServiceBus {
		key = "NServiceBus.EnclosedMessageTypes"
	}
	value, _ := h.Get(key)
	return value
}

// DecodeHeaders reads NServiceBus or Rebus headers. A program may put anything in an Extension, so other
// content gives an empty Kind and no error. An error means headers that are damaged.
func DecodeHeaders(extension []byte) (Headers, error) {
	text, notText := utf8Text(extension)
	if notText != nil {
		text = string(extension)
	}
	text = strings.TrimRight(text, "\x00")
	var headers Headers
	var err error
	switch {
	case startsLikeXML(text) && strings.Contains(text, "<ArrayOfHeaderInfo"):
		headers.Kind = NServiceBus
		headers.Pairs, err = decodeNServiceBus(text)
	case strings.HasPrefix(strings.TrimLeft(text, xmlSpace), "{"):
		headers.Kind = Rebus
		headers.Pairs, err = decodeRebus(text)
		if (err != nil || notText != nil) && !strings.Contains(text, `"rbs2-`) {
			return Headers{}, nil
		}
	default:
		return Headers{}, nil
	}
	if notText != nil {
		err = notText
	}
	if err != nil {
		return Headers{}, fmt.Errorf("the Extension looks like %s headers, but cannot be read: %w", headers.Kind, err)
	}
	return headers, nil
}

func decodeNServiceBus(document string) (pairs []Header, err error) {
	pair, hasKey := Header{Null: true}, false
	err = scanXML(document, func(e *xmlElement) error {
		switch name := e.Name.Local; {
		case e.depth == 0 && name != "ArrayOfHeaderInfo":
			return fmt.Errorf("the root is %q", name)
		case e.depth == 2 && name == "Key":
			pair.Key, hasKey = string(e.text), true
		case e.depth == 2 && name == "Value":
			pair.Value, pair.Null = string(e.text), e.isNil()
		case e.depth == 1:
			if name != "HeaderInfo" || !hasKey {
				return fmt.Errorf("entry %d is not a HeaderInfo with a Key", len(pairs)+1)
			}
			pairs = append(pairs, pair)
			pair, hasKey = Header{Null: true}, false
		}
		return nil
	})
	return pairs, err
}

func decodeRebus(object string) (pairs []Header, err error) {
	decoder := json.NewDecoder(strings.NewReader(object))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		value, err := decoder.Token()
		if err != nil {
			return nil, fmt.Errorf("the value of %q: %w", key, err)
		}
		name, _ := key.(string)
		text, isString := value.(string)
		if !isString && value != nil {
			return nil, fmt.Errorf("the value of %q is not a string", key)
		}
		pairs = append(pairs, Header{Key: name, Value: text, Null: !isString})
	}
	if _, err := decoder.Token(); err != nil {
		return nil, errors.New("the object is not closed")
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("something follows the object")
	}
	return pairs, nil
}

// EncodeHeaders writes an Extension. It refuses a repeated key, since both libraries read headers into a dictionary.
func EncodeHeaders(headers Headers) ([]byte, error) {
	seen := make(map[string]bool, len(headers.Pairs))
	for _, pair := range headers.Pairs {
		if seen[pair.Key] {
			return nil, fmt.Errorf("the header %q is given twice", pair.Key)
		}
		if !utf8.ValidString(pair.Key) || !utf8.ValidString(pair.Value) {
			return nil, fmt.Errorf("the header %q is not UTF-8", pair.Key)
		}
		seen[pair.Key] = true
	}
	switch HeaderKind(strings.ToLower(string(headers.Kind))) {
	case NServiceBus:
		return encodeNServiceBus(headers.Pairs), nil
	case Rebus:
		return encodeRebus(headers.Pairs), nil
	}
	return nil, fmt.Errorf("cannot write %q headers; choose %s or %s", headers.Kind, NServiceBus, Rebus)
}

func encodeNServiceBus(pairs []Header) []byte {
	document := []byte(xmlProlog + "<ArrayOfHeaderInfo>")
	for _, pair := range pairs {
		document = append(document, "<HeaderInfo>"+xmlLeaf("Key", pair.Key)...)
		if !pair.Null {
			document = append(document, xmlLeaf("Value", pair.Value)...)
		}
		document = append(document, "</HeaderInfo>"...)
	}
	return append(document, "</ArrayOfHeaderInfo>"...)
}

func encodeRebus(pairs []Header) []byte {
	members := make([]string, len(pairs))
	for i, pair := range pairs {
		value := "null"
		if !pair.Null {
			value = quoteJSON(pair.Value)
		}
		members[i] = quoteJSON(pair.Key) + ":" + value
	}
	return []byte("{" + strings.Join(members, ",") + "}")
}

// quoteJSON leaves < and > alone: the member behind a C# property is named <Name>k__BackingField.
func quoteJSON(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}
