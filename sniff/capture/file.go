package capture

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

const (
	readBuffer = 128 << 10
	// maxFrame is above any frame that segmentation offload builds. A larger length means a damaged file.
	maxFrame = 16 << 20
)

// file reads one input, which may be gzipped and may hold several captures one after another.
type file struct {
	input  *bufio.Reader
	pcap   *pcapgo.Reader
	pcapng *pcapgo.NgReader
	// fresh is set by a file or section header, for the reader to clear.
	fresh bool
}

func openFile(r io.Reader, extension string) (*file, error) {
	f := &file{input: bufio.NewReaderSize(r, readBuffer)}
	if magic, _ := f.input.Peek(len(gzipMagic)); bytes.Equal(magic, gzipMagic) {
		plain, err := gzip.NewReader(f.input)
		if err != nil {
			return nil, err
		}
		f.input = bufio.NewReaderSize(plain, readBuffer)
	}
	return f, f.readHeader(extension)
}

// readHeader starts a capture. pcapgo reads straight from our bufio.Reader, so we can still peek between frames.
func (f *file) readHeader(extension string) error {
	head, err := f.input.Peek(12)
	f.fresh = true
	switch {
	case isPcap(head):
		f.pcapng = nil
		if f.pcap, err = pcapgo.NewReader(f.input); err == nil {
			f.pcap.SetSnaplen(maxFrame)
		}
	case isPcapng(head):
		f.pcap = nil
		f.pcapng, err = pcapgo.NewNgReader(f.input, pcapgo.NgReaderOptions{WantMixedLinkType: true, SkipUnknownVersion: true})
	case err == nil || errors.Is(err, io.EOF):
		head, _ = f.input.Peek(headSize)
		return foreignFormat(head, extension)
	}
	if err != nil {
		return fmt.Errorf("reading the file header: %w", err)
	}
	return nil
}

// next returns io.EOF only at a clean end.
func (f *file) next(frame *Frame) error {
	head, err := f.input.Peek(12)
	if len(head) == 0 {
		return err
	}
	if isPcap(head) || f.pcap != nil && isPcapng(head) {
		if err := f.readHeader(""); err != nil {
			return io.ErrUnexpectedEOF
		}
		return f.next(frame)
	}
	f.fresh = f.fresh || isPcapng(head)
	var info gopacket.CaptureInfo
	if f.pcap != nil {
		if frame.Data, info, err = f.pcap.ZeroCopyReadPacketData(); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		frame.Link = f.pcap.LinkType()
	} else if frame.Data, info, err = f.pcapng.ZeroCopyReadPacketData(); err == nil {
		frame.Link = info.AncillaryData[0].(layers.LinkType)
	}
	frame.Time, frame.Length, frame.Interface = info.Timestamp, info.Length, info.InterfaceIndex
	return err
}
