package api

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/msmq/msmq/message"
)

// JSONReader reads the messages of a batch or an import, for sending. Message.UnmarshalJSON has the rules,
// but passes over each body several times. So the reader takes out the body and what a send ignores, and
// hands it the rest only when that differs from the last message's.
type JSONReader struct {
	// Bodies is where bodies are appended. A message may also alias its JSON.
	Bodies []byte

	rest, lastRest []byte
	last           message.Message
}

// Read overwrites m with one JSON object.
func (r *JSONReader) Read(m *message.Message, object []byte) error {
	object = skipSpace(trimBOM(object))
	if !bytes.HasPrefix(object, []byte("{")) {
		return errors.New("a message must be a JSON object")
	}
	encoded, text, ok := r.split(object)
	if !ok || !r.readQuickly(m, encoded, text) {
		if err := m.UnmarshalJSON(object); err != nil {
			return err
		}
	}
	if m.TimeToReachQueue == message.NoTime || m.TimeToBeReceived == message.NoTime {
		return errNoTime
	}
	// Whoever edits the text of an export means it to be sent.
	if len(encoded) > 0 && len(text) > 0 && (isUTF16(m) || !bytes.Equal(bytes.Trim(text, `"`), m.Body)) {
		if given, ok := unquote(text); ok && len(given) > 0 {
			if actual, _ := m.Text(); actual != string(given) {
				return errTwoBodies
			}
		}
	}
	return nil
}

var (
	errTwoBodies = errors.New("text and body_base64 differ; remove the one that is not meant")
	// Programs that come from the C API know -1 as INFINITE.
	errNoTime = errors.New("a time limit of -1 is zero seconds, so the message would expire at once; for no limit, leave the field out")
)

func isUTF16(m *message.Message) bool {
	return m.BodyType == message.BodyTypeBSTR || m.BodyType == message.BodyTypeLPWSTR
}

// readQuickly gives up on anything unusual, errors included.
func (r *JSONReader) readQuickly(m *message.Message, encoded, text []byte) (ok bool) {
	if !bytes.Equal(r.rest, r.lastRest) {
		if r.last.UnmarshalJSON(r.rest) != nil {
			return false
		}
		r.rest, r.lastRest = r.lastRest, r.rest
	}
	*m = r.last
	if encoded, ok = unquote(encoded); len(encoded) > 0 {
		start := len(r.Bodies)
		bodies, err := base64.StdEncoding.AppendDecode(r.Bodies, encoded)
		r.Bodies, m.Body = bodies, bodies[start:len(bodies):len(bodies)]
		return err == nil && len(m.Body) > 0
	}
	if !ok {
		return false
	}
	if m.Body, ok = unquote(text); isUTF16(m) {
		m.SetText(string(m.Body))
	}
	return ok
}

// split returns the values of the two body fields, and leaves an object of the other fields in r.rest.
func (r *JSONReader) split(object []byte) (encoded, text []byte, ok bool) {
	r.rest = append(r.rest[:0], '{')
	for more := true; more; {
		var name, value []byte
		name, object = cutValue(object[1:])
		if !bytes.HasPrefix(object, []byte(":")) || bytes.IndexByte(name, '\\') >= 0 {
			return nil, nil, false
		}
		value, object = cutValue(object[1:])
		switch string(name) {
		case `"body_base64"`:
			encoded = value
		case `"text"`:
			text = value
		case `"sent_time"`, `"arrived_time"`, `"lookup_id"`, `"sequence_number"`, `"decoded"`, `"decoded_headers"`, `"decode_error"`:
		case `"id"`:
			if !bytes.Contains(value, []byte(`\\`)) { // likely a program's own JSON, posted in place of a message
				return nil, nil, false
			}
		default:
			r.rest = append(append(append(append(r.rest, name...), ':'), value...), ',')
		}
		if more = bytes.HasPrefix(object, []byte(",")); len(value) == 0 {
			return nil, nil, false
		}
	}
	r.rest = append(bytes.TrimSuffix(r.rest, []byte(",")), '}')
	return encoded, text, bytes.HasPrefix(object, []byte("}")) && len(skipSpace(object[1:])) == 0
}

// unquote returns the content of a JSON string, or nothing for an absent one.
func unquote(value []byte) (content []byte, ok bool) {
	switch {
	case value == nil:
		return nil, true
	case len(value) < 2 || value[0] != '"' || value[len(value)-1] != '"' || !utf8.Valid(value):
		return nil, false
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1 : len(value)-1], true
	case bytes.Contains(value, []byte(`\ud`)) || bytes.Contains(value, []byte(`\uD`)): // encoding/json would replace an unpaired surrogate
		return nil, false
	}
	var text string
	err := json.Unmarshal(value, &text)
	return []byte(text), err == nil
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\n' || text[0] == '\r' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}

// cutValue splits text after its first JSON value, and drops the white space before both parts.
// It only finds the value's end, and checks nothing.
func cutValue(text []byte) (value, rest []byte) {
	text = skipSpace(text)
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			depth++
			continue
		case '"':
			i = closingQuote(text, i)
		case '}', ']':
			if depth--; depth < 0 {
				return text[:i], text[i:]
			}
		case ',':
			if depth == 0 {
				return text[:i], text[i:]
			}
		default:
			continue
		}
		if depth == 0 {
			return text[:i+1], skipSpace(text[i+1:])
		}
	}
	return text, nil
}

// closingQuote returns the offset at which the string that starts at i ends, or else text's last.
func closingQuote(text []byte, i int) int {
	for {
		quote := bytes.IndexByte(text[i+1:], '"')
		if quote < 0 {
			return len(text) - 1
		}
		if i += 1 + quote; (i-len(bytes.TrimRight(text[:i], `\`)))%2 == 0 {
			return i
		}
	}
}

// readAll appends the messages of one object, an array of them, or one to a line.
func (r *JSONReader) readAll(messages []message.Message, text []byte) ([]message.Message, error) {
	text, inArray := bytes.CutPrefix(skipSpace(trimBOM(text)), []byte("["))
	if inArray {
		if text, inArray = bytes.CutSuffix(bytes.TrimSpace(text), []byte("]")); !inArray {
			return nil, errInvalid.because("the array of messages does not end")
		}
	}
	for len(text) > 0 {
		if len(messages) == MaxMessages {
			return nil, tooManyMessages()
		}
		var object []byte
		object, text = cutValue(text)
		messages = append(messages, message.Message{})
		if err := r.Read(&messages[len(messages)-1], object); err != nil {
			return nil, errInvalid.because("message %d: %v (to send a body as it is, post it to .../raw)", len(messages), err)
		}
		if inArray && len(text) > 0 {
			if text[0] != ',' {
				return nil, errInvalid.because("a comma must follow message %d", len(messages))
			}
			text = text[1:]
		}
	}
	return messages, nil
}
