package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/msmq/msmq/internal/vfs"
)

const (
	headFile      = "head"
	lockFile      = "lock"
	segmentSuffix = ".seg"
	spareSuffix   = ".spare"
	maxReadFiles  = 32
	// The first write to an allocated block costs a file system commit, so a
	// run of small writes is preceded by one large write of zeros.
	smallWrite    = 128 << 10
	smallWriteRun = 8
	primeBytes    = 1 << 20
)

// dirMedium keeps each segment in a file.
type dirMedium struct {
	fs   vfs.FS
	dir  string
	lock io.Closer
	size int64

	// The writer's alone.
	head        vfs.File
	active      segmentFile
	primed      int64 // the active segment has been written up to here before
	smallWrites int

	mu        sync.Mutex // never held across a sync
	segments  []uint64
	spares    []spare
	lastSpare uint64
	promised  uint64

	readMu  sync.Mutex
	readers []segmentFile // the most recently used is last
	closed  bool
}

type segmentFile struct {
	vfs.File
	number uint64
}

// OpenDir opens dir as a medium, creating it if need be. It makes the
// directory private to its owner and locks it, or returns ErrLocked.
// Files that are not the store's are left alone.
func OpenDir(fsys vfs.FS, dir string) (Medium, error) {
	if err := fsys.MakePrivateDir(dir); err != nil {
		return nil, err
	}
	lock, err := fsys.Lock(filepath.Join(dir, lockFile))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	d := &dirMedium{fs: fsys, dir: dir, lock: lock}
	if err := d.scan(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *dirMedium) scan() error {
	// A killed process may have left names that a power loss would take back.
	if err := d.fs.SyncDir(d.dir); err != nil {
		return err
	}
	names, err := d.fs.List(d.dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if n, ok := parseName(name, segmentSuffix); ok {
			d.segments = append(d.segments, n)
		} else if n, ok := parseName(name, spareSuffix); ok {
			d.spares, d.lastSpare = append(d.spares, spare{number: n}), n
		} else if name == headFile {
			if d.head, err = d.fs.Open(d.Name(0)); err != nil {
				return err
			}
		}
	}
	return nil
}

const nameDigits = 12

func parseName(name, suffix string) (uint64, bool) {
	digits, ok := strings.CutSuffix(name, suffix)
	n, err := strconv.ParseUint(digits, 10, 64)
	return n, ok && err == nil && n > 0 && len(digits) == nameDigits
}

func (d *dirMedium) path(n uint64, suffix string) string {
	return filepath.Join(d.dir, fmt.Sprintf("%0*d%s", nameDigits, n, suffix))
}

func (d *dirMedium) Name(segment uint64) string {
	if segment == 0 {
		return filepath.Join(d.dir, headFile)
	}
	return d.path(segment, segmentSuffix)
}

func (d *dirMedium) SetSegmentSize(size int64) { d.size = size }

func (d *dirMedium) Segments() ([]uint64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.segments), nil
}

func (d *dirMedium) ReadHead() (slots [2][]byte, err error) {
	if d.head == nil {
		if d.Spares() > 0 {
			slots[0] = []byte{} // Spares come after the head, so there was one.
		}
		return slots, nil
	}
	for i := range slots {
		p := make([]byte, HeadSize)
		n, err := d.head.ReadAt(p, int64(i)*vfs.Alignment)
		if err != nil && !errors.Is(err, io.EOF) {
			return slots, err
		}
		slots[i] = p[:n]
	}
	return slots, nil
}

func (d *dirMedium) WriteHead(slot int, p []byte) error {
	blocks := vfs.Aligned(2 * vfs.Alignment)
	offset := slot * vfs.Alignment
	copy(blocks[offset:], p)
	if d.head != nil {
		return writeAndSync(d.head, blocks[offset:][:vfs.Alignment], int64(offset))
	}
	// The head appears whole or not at all, so a bad one is always damage.
	draft := d.Name(0) + ".new"
	f, err := d.fs.Create(draft)
	if err != nil {
		return err
	}
	if err := errors.Join(writeAndSync(f, blocks, 0), f.Close()); err != nil {
		return err
	}
	d.head, err = d.install(draft, d.Name(0))
	return err
}

func writeAndSync(f vfs.File, p []byte, offset int64) error {
	if _, err := f.WriteAt(p, offset); err != nil {
		return err
	}
	return f.Sync()
}

// install durably renames a file and opens it.
func (d *dirMedium) install(from, to string) (vfs.File, error) {
	if err := d.fs.Rename(from, to); err != nil {
		return nil, err
	}
	if err := d.fs.SyncDir(d.dir); err != nil {
		return nil, err
	}
	return d.fs.Open(to)
}

var zeros = sync.OnceValue(func() []byte { return vfs.Aligned(primeBytes) })

func (d *dirMedium) Write(segment uint64, offset int64, p []byte) error {
	if d.active.number != segment {
		if err := d.activate(segment); err != nil {
			return err
		}
	}
	if d.smallWrites++; len(p) > smallWrite {
		d.smallWrites = 0
	}
	end := offset + int64(len(p))
	if d.smallWrites > smallWriteRun && end > d.primed && d.size > primeBytes {
		d.primed = min(end+primeBytes, d.size)
		if _, err := d.active.WriteAt(zeros()[:d.primed-end], end); err != nil {
			return err
		}
	}
	return writeAndSync(d.active, p, offset)
}

func (d *dirMedium) Read(segment uint64, offset int64, p []byte) error {
	d.readMu.Lock()
	defer d.readMu.Unlock()
	if d.closed {
		return ErrClosed
	}
	f, ok := d.takeReader(segment)
	if !ok {
		file, err := d.fs.Open(d.Name(segment))
		if err != nil {
			return err
		}
		f = segmentFile{file, segment}
		if len(d.readers) == maxReadFiles {
			oldest, _ := d.takeReader(d.readers[0].number)
			_ = oldest.Close() // Nothing was written through it.
		}
	}
	d.readers = append(d.readers, f)
	_, err := f.ReadAt(p, offset)
	return err
}

func (d *dirMedium) takeReader(segment uint64) (segmentFile, bool) {
	for i, f := range slices.Backward(d.readers) {
		if f.number == segment {
			d.readers = slices.Delete(d.readers, i, i+1)
			return f, true
		}
	}
	return segmentFile{}, false
}

func (d *dirMedium) closeActive() error {
	f := d.active.File
	d.active = segmentFile{}
	if f == nil {
		return nil
	}
	return f.Close()
}

func (d *dirMedium) Close() error {
	d.readMu.Lock()
	defer d.readMu.Unlock()
	if d.closed {
		return nil
	}
	d.closed = true
	err := d.closeActive()
	for _, f := range d.readers {
		err = errors.Join(err, f.Close())
	}
	if d.head != nil {
		err = errors.Join(err, d.head.Close())
	}
	return errors.Join(err, d.lock.Close())
}

// isMissing reports whether a Medium's read found no bytes where it looked.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF)
}
