package show

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/wire"
)

// tree prints what the packet decoder sees, so it shows just what a queue manager would parse.
type tree struct {
	color Color
	out   []byte
	spill io.Writer
	depth int
	// base is added to offsets, and bodyAt is where the message body was found.
	base, bodyAt int
	// converted says that the bytes are not those of the capture, so that offsets would mislead.
	converted bool
}

func (t *tree) line(offset int, text string) {
	margin := "      "
	if offset >= 0 && !t.converted {
		margin = t.color.Paint(Plain, fmt.Sprintf("%6d", t.base+offset))
	}
	t.out = fmt.Appendf(t.out, "%s  %*s%s\n", margin, 2*t.depth, "", text)
}

// foreignLine is a line of any length from a body or its headers.
func (t *tree) foreignLine(text string) {
	t.line(-1, "")
	t.out = t.out[:len(t.out)-1]
	for piece := range pieces(text) {
		t.out = terminal.AppendEscaped(spill(t.spill, t.out), piece)
	}
	t.out = append(spill(t.spill, t.out), '\n')
}

// Enter implements wire.Observer.
func (t *tree) Enter(header string, offset int) {
	t.line(offset, t.color.Paint(Message, header))
	t.depth++
}

// Leave implements wire.Observer.
func (t *tree) Leave(int) { t.depth-- }

// Field implements wire.Observer.
func (t *tree) Field(f wire.Field) {
	value := f.String()
	if f.Kind == wire.KindUTF16 { // Without the doubled backslashes of Go's quoting.
		value = `"` + strings.TrimSuffix(wire.UTF16(f.Bytes).String(), "\x00") + `"`
	}
	t.line(f.Offset, f.Name+": "+terminal.Escape(value))
	if f.Name == "MessageBody" {
		t.bodyAt = f.Offset
	}
	for _, part := range f.Bits {
		value := part.Of(f.Value)
		text := fmt.Sprintf("  %s (%s): %d", part.Name, part.Meaning, value)
		if name, ok := part.Names[value]; ok {
			text += ", " + name
		}
		t.line(-1, text)
	}
}

func (t *Text) appendTree(dst []byte, r *sniff.Record) []byte {
	tree := &tree{color: t.Color, out: dst, spill: t.Spill}
	// A malformed packet shows up to the failing field, and its error is on the line above.
	if r.Type == sniff.Ping {
		_ = new(packet.Ping).Decode(r.Raw, tree)
	} else if r.HTTP != nil {
		tree.exchange(r)
	} else if len(r.Raw) > 0 {
		_ = new(packet.Packet).Decode(r.Raw, tree)
	}
	switch r.Type {
	case sniff.OrderAck, sniff.FinalAck:
		tree.base = tree.bodyAt
		r.Message().ObserveTxAck(tree)
	case sniff.UserMessage:
		tree.content(sniff.ContentOf(r.Message()))
	}
	return tree.out
}

// exchange shows an HTTP head, and then an SRMP message as the binary headers that it maps to.
func (t *tree) exchange(r *sniff.Record) {
	t.converted = true
	t.Enter("HTTP", -1)
	for line := range strings.Lines(strings.TrimSpace(string(r.HTTP.Head))) {
		t.line(-1, terminal.Escape(strings.TrimRight(line, "\r\n")))
	}
	t.depth--
	if r.Packet != nil {
		raw, _ := r.Packet.AppendBinary(nil) // decoding has validated it
		_ = new(packet.Packet).Decode(raw, t)
	}
}

func (t *tree) content(c sniff.Content) {
	if c.Headers.Kind != "" {
		t.Enter(string(c.Headers.Kind)+" headers", -1)
		for _, pair := range c.Headers.Pairs {
			t.foreignLine(pair.Key + ": " + pair.Value)
		}
		t.depth--
	}
	if c.Err != nil {
		t.line(-1, t.color.Paint(Warn, "Unreadable: "+terminal.Escape(c.Err.Error())))
	}
	if c.Body.Format == body.Bytes || c.Body.Text == "" {
		return
	}
	t.Enter(terminal.Escape(fmt.Sprintf("Body (%s)", strings.TrimSpace(string(c.Body.Format)+" "+cmp.Or(c.Body.Via, c.Body.Type)))), -1)
	for line := range strings.Lines(c.Body.Text) {
		t.foreignLine(strings.TrimRight(line, "\r\n"))
	}
	t.depth--
}

func (t *Text) appendDump(dst, raw []byte) []byte {
	lines := &indenter{out: dst, spill: t.Spill}
	dumper := hex.Dumper(lines)
	_, _ = dumper.Write(raw) // An indenter never fails.
	dumper.Close()
	return lines.out
}
