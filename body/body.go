// Package body reads and writes the bodies and headers that .NET and COM programs put in MSMQ messages.
//
// It reads XmlMessageFormatter, ActiveXMessageFormatter, BinaryMessageFormatter and WCF bodies, and writes the
// first two. It reads and writes the headers that NServiceBus and Rebus keep in a message's Extension.
//
// Decoding only describes: no type is loaded and no entity is fetched. Decoded text comes from the sender and may hold
// control characters, so escape it for wherever it is shown. All functions are safe for concurrent use.
package body

import (
	"bytes"
	"errors"
	"fmt"
)

// The body types (MS-MQMQ 2.2.19.3, BodyType) that formatters use. ActiveX numbers have further types of their own.
const (
	TypeNone   uint32 = 0    // XmlMessageFormatter, NServiceBus, Rebus and plain streams
	TypeString uint32 = 31   // VT_LPWSTR
	TypeBinary uint32 = 768  // BinaryMessageFormatter
	TypeBytes  uint32 = 4113 // VT_VECTOR | VT_UI1: byte arrays and WCF
)

// Format is the way in which a body was written.
type Format string

// The formats that Decode reports.
const (
	Bytes   Format = "bytes"   // no known format; there is no Text
	Text    Format = "text"    // plain text, such as JSON
	XML     Format = "xml"     // an XML document, as XmlMessageFormatter writes one
	ActiveX Format = "activex" // ActiveXMessageFormatter or COM
	Binary  Format = "binary"  // BinaryMessageFormatter (MS-NRBF)
	WCF     Format = "wcf"     // netMsmqBinding (MS-NMFMB)
)

// Decoded is a body in readable form.
type Decoded struct {
	Format Format `json:"format"`
	// Type is what the body holds: the XML root's name, the ActiveX kind, or the .NET class of a Binary body.
	Type string `json:"type,omitempty"`
	// Text is the value if the body is a single one. Else it is the XML document, JSON for a Binary body,
	// or a WCF body's SOAP envelopes, separated by line breaks.
	Text string `json:"text,omitempty"`
	// Via is the net.msmq address that a WCF body was sent to.
	Via string `json:"via,omitempty"`
}

// ErrLimit is the cause when a body is past one of the limits. It does not mean that the sender is at fault.
var ErrLimit = errors.New("past the decoder's limit")

// MismatchError says that a body is not what its body type promises.
type MismatchError struct {
	BodyType  uint32
	Expected  string // what the type stands for
	LooksLike string // what the content seems to be
	Err       error  // why it could not be read as its type; may be nil
}

func (e *MismatchError) Error() string {
	message := fmt.Sprintf("body type %d means %s, but the content looks like %s", e.BodyType, e.Expected, e.LooksLike)
	if e.Err != nil {
		message += ": " + e.Err.Error()
	}
	return message
}

func (e *MismatchError) Unwrap() error { return e.Err }

// Decode reads a body as its type says. A type that promises nothing gives Text or Bytes and no error.
// An error is either a *MismatchError or wraps ErrLimit, and comes with the format Bytes.
func Decode(bodyType uint32, body []byte) (Decoded, error) {
	expected, decoded, err := decodeAs(bodyType, body)
	switch {
	case err == nil:
		return decoded, nil
	case errors.Is(err, ErrLimit):
		return Decoded{Format: Bytes}, err
	case errors.Is(err, errOtherFormat):
		err = nil
	}
	return Decoded{Format: Bytes}, &MismatchError{BodyType: bodyType, Expected: expected, LooksLike: describe(body, expected), Err: err}
}

// errOtherFormat needs no words of its own: the description of the content says it all.
var errOtherFormat = errors.New("another format")

func decodeAs(bodyType uint32, body []byte) (expected string, decoded Decoded, err error) {
	if kind, ok := activeXKindOf(bodyType); ok {
		text, err := kind.read(body)
		return "an ActiveX " + kind.name, Decoded{Format: ActiveX, Type: kind.name, Text: text}, err
	}
	if bodyType == TypeNone && bytes.HasPrefix(body, []byte("<\x00?\x00")) { // UTF-16, by appendix F of the XML standard
		body = append([]byte{0xFF, 0xFE}, body...)
	}
	switch {
	case bodyType == TypeBinary && isNRBF(body):
		decoded, err = decodeNRBF(body)
		return nrbfDescription, decoded, err
	case bodyType == TypeBinary:
		return nrbfDescription, decoded, errOtherFormat
	case bodyType == TypeNone && (isNRBF(body) || isUTF16(body)):
		return "XML or plain text", decoded, errOtherFormat
	case isWCF(body):
		decoded, err = decodeWCF(body)
		return wcfDescription, decoded, err
	}
	text, err := utf8Text(body)
	if err != nil || hasBinaryControls(text) {
		return "", Decoded{Format: Bytes}, nil
	}
	if startsLikeXML(text) {
		decoded, err = decodeXML(text)
		// Text may start with a bracket by chance, and a byte array may hold a piece of a document.
		if err == nil || bodyType == TypeNone && xmlDeclaration.MatchString(text) {
			return xmlDescription, decoded, err
		}
	}
	return "", Decoded{Format: Text, Text: text}, nil
}
