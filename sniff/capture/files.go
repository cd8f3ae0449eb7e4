package capture

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

// shortestBreak is the time between two files from which they are not taken for one rotated capture.
const shortestBreak = 20 * time.Second

// Files reads pcap and pcapng files, gzipped or not, as one capture.
type Files struct {
	names []string
	stdin io.Reader
	warn  func(string)

	name    string
	current *file
	closer  io.Closer
	last    Stamp
	before  int64 // frames in earlier files
	cut     int64 // frames that a snap length cut, in this file
	snap    int

	read  atomic.Int64
	total int64
}

// Open prepares to read the named files in order; "-" is stdin. What is wrong with a file that still gives
// frames goes to warn.
func Open(names []string, stdin io.Reader, warn func(string)) (*Files, error) {
	f := &Files{names: names, stdin: stdin, warn: warn}
	sized := true
	for _, name := range names {
		if name == "-" {
			sized = false
			continue
		}
		info, err := os.Stat(name)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			return nil, fmt.Errorf("%s is a directory; name the capture files in it", name)
		}
		sized = sized && info.Mode().IsRegular()
		f.total += info.Size()
	}
	if !sized {
		f.total = 0
	}
	return f, nil
}

// Progress returns the bytes read and the size of all files, which is 0 if one is a pipe.
func (f *Files) Progress() (read, total int64) { return f.read.Load(), f.total }

// Next implements Source.
func (f *Files) Next(frame *Frame) error {
	for {
		if f.current == nil {
			if err := f.openNext(); err != nil {
				return err
			}
		}
		err := f.current.next(frame)
		if err == nil {
			f.count(frame)
			return nil
		}
		if whole := f.last.Frame - f.before; errors.Is(err, io.ErrUnexpectedEOF) {
			f.warnf("the file is cut short after %d whole frames", whole)
		} else if !errors.Is(err, io.EOF) {
			f.warnf("cannot read past the first %d frames: %v", whole, err)
		}
		f.Close()
	}
}

func (f *Files) count(frame *Frame) {
	if f.last.Frame == f.before && f.before > 0 && f.last.Time.Sub(frame.Time) > time.Second {
		f.warnf("it starts before the previous file ends; give the files in time order, or join them with mergecap")
	}
	frame.AfterBreak = f.current.fresh && f.last.Frame > 0 && frame.Time.Sub(f.last.Time) >= shortestBreak
	f.current.fresh = false
	frame.Frame = f.last.Frame + 1
	f.last = frame.Stamp
	if len(frame.Data) < frame.Length {
		f.cut++
		f.snap = max(f.snap, len(frame.Data))
	}
}

func (f *Files) openNext() error {
	if len(f.names) == 0 {
		return io.EOF
	}
	f.name, f.names = f.names[0], f.names[1:]
	f.before = f.last.Frame
	input := f.stdin
	if f.name == "-" {
		f.name = "standard input"
	} else {
		opened, err := os.Open(f.name)
		if err != nil {
			return err
		}
		input, f.closer = opened, opened
	}
	current, err := openFile(counted{input, &f.read}, strings.ToLower(filepath.Ext(f.name)))
	if err != nil {
		// Not wrapped: a header cut short must not pass for the end of the capture.
		return errors.New(f.name + ": " + err.Error())
	}
	f.current = current
	return nil
}

// Close ends the file being read.
func (f *Files) Close() {
	if f.cut > 0 {
		f.warnf("a snap length of %d bytes cut %d frames, so their packets are missing; "+
			"capture again with tcpdump -s 0 or pktmon start --pkt-size 0", f.snap, f.cut)
	}
	if f.closer != nil {
		f.closer.Close()
	}
	f.current, f.closer, f.cut, f.snap = nil, nil, 0, 0
}

func (f *Files) warnf(format string, args ...any) {
	f.warn(f.name + ": " + fmt.Sprintf(format, args...))
}

type counted struct {
	io.Reader
	total *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.total.Add(int64(n))
	return n, err
}
