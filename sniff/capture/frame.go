// Package capture reads frames from capture files and network interfaces, and unwraps them down to TCP and UDP.
//
// Frames and segments alias the reader's buffer: they are valid until the next read. No type here is safe for
// concurrent use, apart from Files.Progress.
package capture

import (
	"time"

	"github.com/gopacket/gopacket/layers"
)

// Stamp says where and when something was seen.
type Stamp struct {
	// Frame counts from 1 as Wireshark does, and runs on from one file to the next.
	Frame int64
	Time  time.Time
}

// Frame is one captured frame.
type Frame struct {
	Stamp
	Link      layers.LinkType
	Interface int
	Data      []byte
	// Length is the size on the wire, which is above len(Data) if a snap length cut the frame.
	Length int
	// AfterBreak marks the first frame of a file or section that starts well after the one before it ends.
	// The capture may have been stopped in between.
	AfterBreak bool
}

// Source gives frames in capture order.
type Source interface {
	// Next fills in the frame, or returns io.EOF after the last. Several times a second, a live source gives a
	// frame with a time and no data, so that its reader can move its clock on and flush its output.
	Next(*Frame) error
}
