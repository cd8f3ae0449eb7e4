package sniff

import (
	"os"

	"github.com/msmq/msmq/sniff/capture"
)

// maxParked bounds the incomplete packets that wait on disk, each in a file of its own.
const maxParked = 256

// parked is the start of a large packet for which memory has no room.
type parked struct {
	file *os.File
	size int
}

// park moves the pending bytes to a temporary file, and reports whether they are there.
func (f *framer) park() bool {
	if f.parked != nil {
		return true
	}
	if !f.canPark || f.seeking || f.want <= spareBuffer || f.c.parkedCount >= maxParked {
		return false
	}
	file, err := os.CreateTemp("", "mqsniff-")
	if err != nil {
		return false
	}
	_ = os.Remove(file.Name()) // Where an open file can be removed, not even a crash leaves a body behind.
	f.parked = &parked{file: file}
	f.c.parkedCount++
	if _, err := file.Write(f.pending); err != nil {
		f.unpark()
		return false
	}
	f.parked.size, f.pending = len(f.pending), nil
	return true
}

// addParked continues a parked packet, and returns the bytes that it does not use.
func (f *framer) addParked(b []byte, at capture.Stamp) []byte {
	p := f.parked
	if lacking := f.want - p.size; len(b) >= lacking {
		whole := make([]byte, f.want)
		if _, err := p.file.ReadAt(whole[:p.size], 0); err == nil {
			copy(whole[p.size:], b)
			f.unpark()
			f.cut(whole, at)
			return b[lacking:]
		}
	} else if _, err := p.file.Write(b); err == nil {
		p.size += len(b)
		return nil
	}
	f.giveUp(at)
	return b
}

// unpark drops the file, if there is one, and returns how many bytes it held.
func (f *framer) unpark() int {
	p := f.parked
	if p == nil {
		return 0
	}
	p.file.Close()
	_ = os.Remove(p.file.Name())
	f.parked = nil
	f.c.parkedCount--
	return p.size
}
