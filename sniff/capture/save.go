package capture

import (
	"bufio"
	"fmt"
	"io"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

// Saver is a Source that writes the frames of a live capture to a pcap file as it passes them on.
type Saver struct {
	source Source
	buffer *bufio.Writer
	pcap   *pcapgo.Writer
}

// Save returns a Saver that writes to w. Call Flush after the last frame.
func Save(live *Live, w io.Writer) (*Saver, error) {
	const snapLength = 262144 // the largest that other tools accept
	buffer := bufio.NewWriterSize(w, readBuffer)
	s := &Saver{source: live, buffer: buffer, pcap: pcapgo.NewWriterNanos(buffer)}
	return s, s.pcap.WriteFileHeader(snapLength, layers.LinkTypeRaw)
}

// Next implements Source.
func (s *Saver) Next(f *Frame) error {
	if err := s.source.Next(f); err != nil {
		return err
	}
	if len(f.Data) == 0 {
		return s.Flush()
	}
	return saving(s.pcap.WritePacket(gopacket.CaptureInfo{Timestamp: f.Time, CaptureLength: len(f.Data), Length: f.Length}, f.Data))
}

// Flush writes out the buffered frames.
func (s *Saver) Flush() error { return saving(s.buffer.Flush()) }

func saving(err error) error {
	if err != nil {
		return fmt.Errorf("saving the capture: %w", err)
	}
	return nil
}
