// Package show prints records and message traces, as text for a terminal or as JSON. Text from a capture is
// always escaped.
package show

import (
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/stream"
)

// Tone is what a piece of output means at a glance. The values are also class names in the HTML report.
type Tone string

// The tones.
const (
	Plain   Tone = "plain"
	Message Tone = "message"
	Good    Tone = "good"
	Warn    Tone = "warn"
	Bad     Tone = "bad"
)

// Color says whether text gets terminal colours.
type Color bool

// Append appends text, which must be safe already, in a tone.
func (c Color) Append(dst []byte, tone Tone, text string) []byte {
	if !c {
		return append(dst, text...)
	}
	code := "2"
	switch tone {
	case Message:
		code = "1;36"
	case Good:
		code = "32"
	case Warn:
		code = "33"
	case Bad:
		code = "1;31"
	}
	return append(append(append(append(append(dst, "\x1b["...), code...), 'm'), text...), "\x1b[0m"...)
}

// Paint returns what Append appends.
func (c Color) Paint(tone Tone, text string) string { return string(c.Append(nil, tone, text)) }

// ToneOf returns the tone of a record.
func ToneOf(r *sniff.Record) Tone {
	switch m := r.Message(); {
	case m != nil && m.Properties.MessageClass.Negative(), r.Type == sniff.Malformed, r.Event == stream.RST,
		r.Packet != nil && (r.Packet.Establish.Refused || r.Packet.Parameters.Refused), r.Ping.Refused:
		return Bad
	case r.Type == sniff.Gap, r.Event == stream.Retransmit:
		return Warn
	case r.Type == sniff.UserMessage:
		return Message
	case r.Type == sniff.HTTPAnswer && r.HTTP.Status != http.StatusOK:
		return Bad
	case r.Type == sniff.HTTPAnswer, r.Type == sniff.SessionAck, r.Type == sniff.OrderAck, r.Type == sniff.FinalAck:
		return Good
	}
	return Plain
}

// Duration rounds a duration to about three digits.
func Duration(d time.Duration) string {
	unit := time.Microsecond
	for d.Abs() >= 1000*unit && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}

// Count returns a number with its noun, such as "1 message" or "2 messages".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// clock writes times in UTC to the microsecond. It formats each second once.
type clock struct {
	layout string
	second int64
	prefix []byte
}

func (c *clock) append(dst []byte, t time.Time) []byte {
	if second := t.Unix(); second != c.second || c.prefix == nil {
		c.second, c.prefix = second, t.UTC().AppendFormat(c.prefix[:0], c.layout)
	}
	dst = append(dst, c.prefix...)
	// The leading 1 keeps the zeros, and becomes the point.
	point := len(dst)
	dst = strconv.AppendInt(dst, int64(1e6+t.Nanosecond()/1e3), 10)
	dst[point] = '.'
	return dst
}

// address writes the two ends of a record. It formats a run of records between the same ends once.
type address struct {
	between  string
	src, dst netip.AddrPort
	text     []byte
}

func (a *address) append(dst []byte, r *sniff.Record) []byte {
	if r.Src != a.src || r.Dst != a.dst {
		a.src, a.dst, a.text = r.Src, r.Dst, r.Dst.AppendTo(append(r.Src.AppendTo(a.text[:0]), a.between...))
	}
	return append(dst, a.text...)
}
