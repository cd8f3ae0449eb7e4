package packet

import (
	"errors"

	"github.com/msmq/msmq/wire"
)

const (
	soapHeaderSection = 0x0320
	soapBodySection   = 0x0384
)

// SoapHeader carries an application's SOAP header and body (MS-MQMQ 2.2.20.7). A nil text is sent with a
// length of 0, and an empty one as a null alone.
type SoapHeader struct {
	Header wire.UTF16
	Body   wire.UTF16
}

func (h *SoapHeader) decode(r *wire.Reader) {
	outer := r.Enter("SoapHeader")
	expect16(r, "HeaderSectionID", soapHeaderSection)
	r.Skip("Reserved", 2)
	h.Header = r.UTF16("Header", r.Uint32As("HeaderDataLength", wire.Size))
	// The specification does not say whether the body section is aligned. We align it, and read either form.
	if next := r.Peek(); len(next) < 4 || le.Uint16(next[2:]) == soapBodySection {
		r.Align()
	}
	expect16(r, "BodySectionID", soapBodySection)
	r.Skip("Reserved1", 2)
	h.Body = r.UTF16("Body", r.Uint32As("BodyDataLength", wire.Size))
	r.Align()
	r.Leave(outer)
}

func (h *SoapHeader) check() error {
	if len(h.Header)%2 != 0 || len(h.Body)%2 != 0 {
		return errors.New("SoapHeader: UTF-16 text has an odd number of bytes")
	}
	return nil
}

func (h *SoapHeader) append(dst []byte) []byte {
	return appendSoapSection(appendSoapSection(dst, soapHeaderSection, h.Header), soapBodySection, h.Body)
}

func appendSoapSection(dst []byte, id uint16, text wire.UTF16) []byte {
	start := len(dst)
	dst = append(le.AppendUint16(dst, id), 0, 0)
	if text == nil {
		return le.AppendUint32(dst, 0)
	}
	return wire.AppendPadding(appendTerminated(le.AppendUint32(dst, uint32(text.Len()+1)), text), start)
}

func (h *SoapHeader) size() int { return soapSectionSize(h.Header) + soapSectionSize(h.Body) }

func soapSectionSize(text wire.UTF16) int {
	if text == nil {
		return 8
	}
	return wire.Align4(8 + len(text) + 2)
}
