package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// Role says which side of the handshake a connection plays.
type Role uint8

// The two roles. Once a session is open they are alike.
const (
	Initiator Role = iota // opened the connection
	Acceptor              // accepted it
)

const (
	// lingerTimeout bounds the last write of a session, and then the wait for the peer to close its side.
	lingerTimeout = 250 * time.Millisecond
	// readGrace lets a read fetch what came while the Endpoint held us up, before a timer blames the peer.
	readGrace = 10 * time.Millisecond
)

var outputPool = sync.Pool{New: func() any { return new([]byte) }}

// Conn runs a [Machine] on a connection.
//
// The goroutine in Run reads, keeps the timers as its read deadline, and writes the answer to each read itself
// if the socket takes it without blocking. A second goroutine does the writes that block or follow a Wake.
type Conn struct {
	conn     net.Conn
	writeNow func([]byte) int // writes what it can without blocking
	role     Role
	config   Config
	endpoint Endpoint
	wake     chan struct{}

	mu      lock // held during all Machine calls, and so all Endpoint calls; never during I/O that blocks
	machine *Machine
	output  *[]byte   // being written; while it is set, nobody makes more
	written int       // how much of output writeNow took
	armed   time.Time // the read deadline
	writeBy time.Time // the deadline of all writes, once the session is closing
	broken  bool      // a write failed
}

// NewConn prepares a session on conn. Nothing happens until Run.
func NewConn(conn net.Conn, role Role, config Config, endpoint Endpoint) *Conn {
	return &Conn{
		conn: conn, writeNow: nonBlockingWriter(conn), role: role, config: config, endpoint: endpoint,
		wake: make(chan struct{}, 1), mu: newLock(),
	}
}

// Wake says that the Endpoint may have more stored or more to send. It never blocks and may be called from
// anywhere at any time, the Endpoint's own methods included.
func (c *Conn) Wake() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Run runs the session until it ends, closes the connection, and returns the reason, which is never nil.
// It makes no Endpoint call after that. Call it once.
//
// When ctx is cancelled, Run stops taking messages, acknowledges those taken, waits up to a second for them
// to be stored, and returns the context's cause.
func (c *Conn) Run(ctx context.Context) error {
	if c.role == Initiator {
		c.machine = NewInitiator(time.Now(), c.config, c.endpoint)
	} else {
		c.machine = NewAcceptor(time.Now(), c.config, c.endpoint)
	}
	defer context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.machine.Close(time.Now(), context.Cause(ctx))
		c.arm()
	})()

	readsEnded, inputEnded, writesEnded := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(writesEnded)
		c.writeLoop(readsEnded)
		c.hangUp(inputEnded)
	}()
	err := c.readLoop()
	close(readsEnded)
	// Closing a socket with unread input sends a reset, which can destroy our last acknowledgments.
	_, _ = io.Copy(io.Discard, c.conn)
	close(inputEnded)
	<-writesEnded
	return err
}

// readLoop returns when the session starts to close.
func (c *Conn) readLoop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.answer(); c.machine.Err() == nil; c.answer() {
		c.arm()
		buffer := c.machine.Buffer()
		c.mu.Unlock()
		n, err := c.conn.Read(buffer)
		c.mu.Lock()

		now := time.Now()
		c.machine.Received(now, n)
		switch {
		case err == nil && now.Before(c.armed):
		case err == nil || errors.Is(err, os.ErrDeadlineExceeded):
			c.armed = time.Time{}
			c.machine.Expire(now)
		case errors.Is(err, io.EOF):
			c.machine.ReceivedEOF(now)
		default:
			c.machine.Close(now, err)
		}
	}
	c.writeBy = time.Now().Add(closeTimeout + lingerTimeout)
	_ = c.conn.SetWriteDeadline(c.writeBy)
	_ = c.conn.SetReadDeadline(time.Time{})
	return c.machine.Err()
}

// arm makes the read end no later than the machine's next timer. A deadline that is too early is left
// alone, so a busy session seldom touches it.
func (c *Conn) arm() {
	if !c.writeBy.IsZero() {
		return // readLoop has ended
	}
	now := time.Now()
	when, _ := c.machine.Deadline()
	switch {
	case c.machine.Err() != nil:
		when = now
	case when.Before(now):
		when = now.Add(readGrace)
	}
	if c.armed.IsZero() || when.Before(c.armed) || !now.Before(c.armed) {
		c.armed = when
		_ = c.conn.SetReadDeadline(when) // if the connection is closed, the read says so
	}
}

// answer writes the machine's output without blocking, and leaves the rest to writeLoop.
func (c *Conn) answer() {
	for c.output == nil && c.nextOutput() {
		if c.written = c.writeNow(*c.output); c.written < len(*c.output) {
			c.Wake()
			return
		}
		c.dropOutput()
	}
}

func (c *Conn) nextOutput() bool {
	if c.broken {
		return false
	}
	c.output = outputPool.Get().(*[]byte)
	if *c.output = c.machine.Output(time.Now(), (*c.output)[:0]); len(*c.output) == 0 {
		c.dropOutput()
	}
	return c.output != nil
}

func (c *Conn) dropOutput() {
	outputPool.Put(c.output)
	c.output, c.written = nil, 0
}

// writeLoop returns when the session's last byte is written, or cannot be.
func (c *Conn) writeLoop(readsEnded <-chan struct{}) {
	for reading := true; reading; {
		select {
		case <-c.wake:
			c.flush()
		case <-readsEnded:
			reading = false
		}
	}
	giveUp := time.NewTimer(closeTimeout)
	defer giveUp.Stop()
	for !c.flush() {
		select {
		case <-c.wake:
		case <-giveUp.C:
			c.mu.Lock()
			c.machine.Expire(time.Now())
			c.mu.Unlock()
		}
	}
}

// flush writes all that the machine has, and reports whether there will never be more.
func (c *Conn) flush() (finished bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.output != nil || c.nextOutput() {
		c.arm()
		rest := (*c.output)[c.written:]
		patience := c.config.patience() + transferTime(len(rest)).Truncate(time.Second)
		if c.writeBy.IsZero() {
			_ = c.conn.SetWriteDeadline(time.Now().Add(patience))
		}
		c.mu.Unlock()
		_, err := c.conn.Write(rest)
		c.mu.Lock()
		c.dropOutput()

		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = fmt.Errorf("%w: it did not read %d bytes in %v", ErrStalled, len(rest), patience)
		}
		if err != nil {
			c.broken = true
			c.machine.Close(time.Now(), err)
		} else if c.writeBy.IsZero() {
			_ = c.conn.SetWriteDeadline(time.Time{})
		}
	}
	c.arm()
	return c.broken || c.machine.Done()
}

// hangUp closes our side first, and gives the peer a moment to read to the end and close its own.
func (c *Conn) hangUp(inputEnded <-chan struct{}) {
	if half, ok := c.conn.(interface{ CloseWrite() error }); ok && !c.broken && half.CloseWrite() == nil {
		select {
		case <-inputEnded:
		case <-time.After(lingerTimeout):
		}
	}
	_ = c.conn.Close()
}
