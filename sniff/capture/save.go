package capture

import (
	"bufio"
	"errors"
	"fmt"
	"os"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

// Saver is a Source that writes the frames of a live capture to a pcap file as it passes them on.
type Saver struct {
	source Source
	file   *os.File
	buffer *bufio.Writer
	pcap   *pcapgo.Writer
}

// Save returns a Saver that writes a new file, which only its owner may read.
func Save(live *Live, path string) (*Saver, error) {
	const snapLength = 262144 // the largest that other tools accept
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, saving(err)
	}
	buffer := bufio.NewWriterSize(file, readBuffer)
	s := &Saver{source: live, file: file, buffer: buffer, pcap: pcapgo.NewWriterNanos(buffer)}
	return s, s.pcap.WriteFileHeader(snapLength, layers.LinkTypeRaw)
}

// Next implements Source.
func (s *Saver) Next(f *Frame) error {
	if err := s.source.Next(f); err != nil {
		return err
	}
	if len(f.Data) == 0 {
		return saving(s.buffer.Flush())
	}
	return saving(s.pcap.WritePacket(gopacket.CaptureInfo{Timestamp: f.Time, CaptureLength: len(f.Data), Length: f.Length}, f.Data))
}

// Close completes the file.
func (s *Saver) Close() error { return saving(errors.Join(s.buffer.Flush(), s.file.Close())) }

func saving(err error) error {
	if err != nil {
		return fmt.Errorf("saving the capture: %w", err)
	}
	return nil
}
