package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
)

const (
	// maxLine has room for the JSON of the largest message, with its body in base64 and as escaped text.
	maxLine   = 32 << 20
	readChunk = 256 << 10
	// One load is on its way while the next fills, so each must be large enough to pay for a sync.
	loadBytes    = 4 << 20
	loadMessages = 16384
	// lastLoadTime is how long an interrupted send waits for the lines that it had read.
	lastLoadTime = 2 * time.Second
)

// load is a batch, with the line that each of its messages came from.
type load struct {
	api.Outbound
	lines []int
}

// feed passes loads from the reader of standard input to the sender. A load is whatever has come since
// the last one left, so a slow pipe's lines go at once, and a fast one's in bulk.
type feed struct {
	whole bool // all must go in one load

	mu      sync.Mutex
	changed sync.Cond
	filling *load
	ended   bool
	err     error // why, unless the input ran out
	notes   inputNotes
}

type inputNotes struct{ empty, declassed int }

// add waits for room, and then lets put append the line's message.
func (f *feed) add(line int, put func(*load)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for !f.ended && !f.whole && (f.filling.Size() >= loadBytes || f.filling.Count() >= loadMessages) {
		f.changed.Wait()
	}
	if f.ended {
		return io.ErrClosedPipe
	}
	put(f.filling)
	if f.filling.lines = append(f.filling.lines, line); f.filling.Size() > api.MaxBody || f.filling.Count() > api.MaxMessages {
		return fmt.Errorf("with --tx or --key all lines go in one commit, which takes up to %d messages and %s", api.MaxMessages, byteSize(api.MaxBody))
	}
	if !f.whole {
		f.changed.Broadcast()
	}
	return nil
}

// end keeps the first cause.
func (f *feed) end(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.ended {
		f.ended, f.err = true, cause
	}
	f.changed.Broadcast()
}

// next trades an empty load for a full one. After the last it returns nil, and why the input ended.
func (f *feed) next(spare *load) (*load, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for !f.ended && (f.whole || f.filling.Count() == 0) {
		f.changed.Wait()
	}
	if f.filling.Count() == 0 || f.whole && f.err != nil {
		return nil, f.err
	}
	spare.Reset()
	spare.lines = spare.lines[:0]
	full := f.filling
	f.filling = spare
	f.changed.Broadcast()
	return full, nil
}

func (a *app) sendStream(ctx context.Context, c *api.Client, s *sending) error {
	f := &feed{whole: s.tx || s.options.Key != "", filling: new(load)}
	f.changed.L = &f.mu
	go func() { f.end(s.readLines(a.stdin, f)) }()
	defer f.end(nil)
	defer context.AfterFunc(ctx, func() { f.end(errors.New("interrupted")) })()

	progress, printer := a.newProgress(s.showProgress, "sent"), idPrinter{w: a.stdout, quiet: s.quiet}
	defer progress.end()
	account := lineAccount{}
	for l := new(load); ; {
		var err error
		if l, err = f.next(l); err != nil {
			return account.explain(err)
		}
		if l == nil {
			a.noteInput(f.notes)
			return nil
		}
		ids, err := s.sendLoad(ctx, c, l)
		account.record(l.lines, ids, err)
		progress.add(len(ids))
		if err := errors.Join(err, printer.print(ids, err)); err != nil {
			return account.explain(err)
		}
	}
}

func (s *sending) sendLoad(ctx context.Context, c *api.Client, l *load) ([]packet.MessageID, error) {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), lastLoadTime)
		defer cancel()
	}
	return c.Send(ctx, s.destination, &l.Outbound, s.options)
}

func (a *app) noteInput(notes inputNotes) {
	if notes.empty > 0 {
		a.notef("%s went as empty messages; --skip-empty leaves them out", counted(notes.empty, "empty line"))
	}
	if notes.declassed > 0 {
		a.notef("%s went with the class normal, since only a connector application may set another", counted(notes.declassed, "message"))
	}
}

// readLines feeds the messages of standard input, up to the first line that is wrong.
func (s *sending) readLines(stdin io.Reader, f *feed) error {
	scanner := bufio.NewScanner(withoutBOM(stdin))
	scanner.Buffer(make([]byte, readChunk), maxLine)
	add, line := s.addLine, 1
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if atEOF && line == 1 && !bytes.ContainsRune(data, '\n') && bytes.ContainsRune(bytes.TrimSuffix(data, []byte("\r")), '\r') {
			return 0, nil, errors.New("the input has carriage returns but no line feed, so it is one line; end its lines with LF or CRLF")
		}
		return bufio.ScanLines(data, atEOF && scanner.Err() == nil) // a failed read leaves half a line
	})
	if s.jsonl {
		add = s.addJSON
	}
	for ; scanner.Scan(); line++ {
		if err := add(f, line, scanner.Bytes()); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
	if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d: %w", line, errTooLarge)
	} else if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}

// withoutBOM drops a byte order mark, and turns UTF-16, which Windows PowerShell writes, into UTF-8.
func withoutBOM(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	// The decoder waits for three bytes, which would hold up a short first line.
	if first, err := buffered.Peek(1); err != nil || first[0] < 0xEF {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

func (s *sending) addLine(f *feed, line int, text []byte) error {
	if len(text) == 0 && s.skipEmpty {
		return nil
	}
	content, err := s.encode(text)
	if err != nil {
		return err
	}
	return f.add(line, func(l *load) {
		if l.Count() == 0 {
			l.SetProperties(s.template)
		}
		if l.Add(content); len(text) == 0 {
			f.notes.empty++
		}
	})
}

func (s *sending) addJSON(f *feed, line int, text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	var read message.Message
	s.reader.Bodies = s.reader.Bodies[:0]
	if err := s.reader.Read(&read, text); err != nil {
		return err
	}
	for _, override := range s.overrides {
		override(&read)
	}
	if s.confirms() {
		read.AdminQueue = ""
	}
	m := api.Resendable(read)
	if err := validate(&m); err != nil {
		return err
	}
	return f.add(line, func(l *load) {
		l.SetProperties(m)
		if l.Add(m.Body); m.Class != read.Class {
			f.notes.declassed++
		}
	})
}
