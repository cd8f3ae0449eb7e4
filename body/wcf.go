package body

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// Records, modes and encodings of MC-NMF 2.2.
const (
	nmfKnownEncoding      = 0x03
	nmfExtensibleEncoding = 0x04
	nmfSizedEnvelope      = 0x06
	nmfEnd                = 0x07
	nmfPreambleEnd        = 0x0C

	nmfSimplex        = 3 // a session: many envelopes in one body
	nmfSingletonSized = 4 // one envelope, which is the rest of the body

	nmfBinary        = "application/soap+msbin1"
	nmfBinarySession = "application/soap+msbinsession1"
	nmfUTF16BE       = "UTF-16BE"
	nmfUTF16LE       = "UTF-16LE"
)

var nmfEncodings = []string{"UTF-8", nmfUTF16BE, nmfUTF16LE, "UTF-8", nmfUTF16BE, nmfUTF16LE, "MTOM", nmfBinary, nmfBinarySession}

// isWCF looks for version 1.0, one of the two modes that MSMQ carries, and the start of a Via record.
func isWCF(body []byte) bool {
	return len(body) > 6 && bytes.HasPrefix(body, []byte{0, 1, 0, 1}) &&
		(body[4] == nmfSimplex || body[4] == nmfSingletonSized) && body[5] == 2
}

// decodeWCF reads a NetMsmqMessage (MS-NMFMB 3.1.1.1).
func decodeWCF(body []byte) (Decoded, error) {
	r := newReader("NMF", body)
	r.take("Version", 4)
	mode := r.Uint8("Mode")
	r.Uint8("RecordType")
	via := r.text("Via")
	encoding := readNMFEncoding(r)
	out := newOutput(len(body))
	document := nbfxDecoder{out: out}
	envelope := func(size int) {
		if payload := r.take("Envelope", size); r.Err() == nil {
			if err := writeEnvelope(&document, encoding, payload); err != nil {
				r.fail("Envelope", err)
			}
		}
	}
	if mode == nmfSingletonSized {
		envelope(r.Remaining())
	}
	for ended := mode != nmfSimplex; !ended && r.Err() == nil; {
		switch record := r.Uint8("RecordType"); record {
		case nmfPreambleEnd:
		case nmfSizedEnvelope:
			if out.text.Len() > 0 {
				out.write("\n")
			}
			envelope(r.varint("Size"))
		case nmfEnd:
			ended = true
		default:
			r.failf("RecordType", "unexpected record 0x%02X", record)
		}
	}
	if r.Remaining() > 0 {
		r.failf("End", "%d bytes follow", r.Remaining())
	}
	if err := r.Err(); err != nil {
		return Decoded{}, err
	}
	return Decoded{Format: WCF, Type: soapAction(out.text.String()), Text: out.text.String(), Via: via}, nil
}

func readNMFEncoding(r reader) string {
	switch record := r.Uint8("RecordType"); record {
	case nmfExtensibleEncoding:
		return r.text("ContentType")
	case nmfKnownEncoding:
		known := int(r.Uint8("Encoding"))
		if known < len(nmfEncodings) {
			return nmfEncodings[known]
		}
		r.failf("Encoding", "unknown encoding %d", known)
	default:
		r.failf("RecordType", "record 0x%02X is not an encoding", record)
	}
	return ""
}

// writeEnvelope writes nothing for a payload in an encoding that is neither binary XML nor text.
func writeEnvelope(document *nbfxDecoder, encoding string, payload []byte) error {
	if len(payload) == 0 {
		return errors.New("it is empty")
	}
	switch encoding {
	case nmfBinary, nmfBinarySession:
		return document.decode(payload, encoding == nmfBinarySession)
	case nmfUTF16BE:
		payload = slices.Clone(payload)
		for unit := range slices.Chunk(payload, 2) {
			slices.Reverse(unit)
		}
		fallthrough
	case nmfUTF16LE:
		document.out.write(strings.TrimPrefix(decodeUTF16(payload), "\uFEFF"))
	default:
		if text, err := utf8Text(payload); err == nil {
			document.out.write(text)
		}
	}
	return document.out.err
}

// soapAction returns the WS-Addressing action of the first envelope, which names the operation.
func soapAction(envelopes string) (action string) {
	_ = scanXML(envelopes, func(e *xmlElement) error {
		if e.depth == 2 && e.Name.Local == "Action" && strings.Contains(e.Name.Space, "addressing") {
			action = string(e.text)
		}
		if e.depth == 1 {
			return io.EOF // the header has ended
		}
		return nil
	})
	return action
}
