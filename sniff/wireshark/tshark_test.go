package wireshark

import (
	"bytes"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/wire"
)

// This file describes packets in one form, a line for each field, from tshark's output and from package sniff's.

// malformed stands for any packet that a decoder refuses.
const malformed = "malformed\n"

func tshark(t *testing.T, file string, arguments ...string) []byte {
	t.Helper()
	if testing.Short() {
		t.Skip("tshark is slow to start")
	}
	program, home := testenv.NeedProgram(t, "tshark"), t.TempDir()
	var script, complaints bytes.Buffer
	require.NoError(t, Write(&script))
	path := filepath.Join(home, "msmq.lua")
	require.NoError(t, os.WriteFile(path, script.Bytes(), 0o600))
	command := exec.Command(program, append([]string{"-n", "-X", "lua_script:" + path, "-r", file}, arguments...)...)
	command.Env = append(os.Environ(), "HOME="+home, "XDG_CONFIG_HOME="+home) // no personal plugins or preferences
	command.Stderr = &complaints
	output, err := command.Output()
	if !strings.Contains(complaints.String(), "cut short in the middle of a packet") {
		require.NoError(t, err, complaints.String())
	}
	require.NotContains(t, complaints.String(), "Lua")
	require.False(t, bytes.Contains(output, []byte("Lua Error")), "the dissector failed on %s", file)
	return output
}

type pdmlField struct {
	Name   string      `xml:"name,attr"`
	Offset int         `xml:"pos,attr"`
	Size   int         `xml:"size,attr"`
	Show   string      `xml:"show,attr"`
	Fields []pdmlField `xml:"field"`
}

func (f pdmlField) describe(w io.Writer, start int) {
	id, ours := strings.CutPrefix(f.Name, "msmq.")
	switch {
	case id == "malformed" || id == "truncated" || id == "skipped":
		fmt.Fprintln(w, id)
	case !ours || id == "text" || id == "nack" || id == "refused":
	case f.Size == 0:
		fmt.Fprintf(w, "%s = %s\n", id, f.Show)
	default:
		fmt.Fprintf(w, "%s %d+%d = %s\n", id, f.Offset-start, f.Size, f.Show)
	}
	for _, child := range f.Fields {
		child.describe(w, start)
	}
}

func packetsFromTshark(t *testing.T, file string, arguments ...string) (packets []string) {
	t.Helper()
	var document struct {
		Protocols []pdmlField `xml:"packet>proto"`
	}
	require.NoError(t, xml.Unmarshal(tshark(t, file, append(arguments, "-Y", "msmq", "-T", "pdml")...), &document))
	for _, protocol := range document.Protocols {
		if protocol.Name != "msmq" {
			continue
		}
		var lines strings.Builder
		protocol.describe(&lines, protocol.Offset)
		switch text := lines.String(); {
		case strings.Contains(text, "\ntype = "):
			packets = append(packets, text)
		case strings.HasSuffix(text, malformed):
			packets = append(packets, malformed)
		}
	}
	return packets
}

// describer is an observer that spells values as tshark does.
type describer struct {
	lines []string
	open  []openHeader
	shift int
}

type openHeader struct {
	id          string
	line, start int
}

func (d *describer) id(name string) string {
	if len(d.open) == 0 {
		return childID("", name)
	}
	return childID(d.open[len(d.open)-1].id, name)
}

func (d *describer) line(id string, offset, size int, value string) string {
	return fmt.Sprintf("%s %d+%d = %s\n", id, offset+d.shift, size, value)
}

func (d *describer) Enter(header string, offset int) {
	d.open = append(d.open, openHeader{d.id(header), len(d.lines), offset})
	d.lines = append(d.lines, "")
}

func (d *describer) Leave(end int) {
	h := d.open[len(d.open)-1]
	d.open = d.open[:len(d.open)-1]
	d.lines[h.line] = d.line(h.id, h.start, end-h.start, "")
}

func (d *describer) Field(f wire.Field) {
	id := d.id(f.Name)
	if f.Name == "Padding" && id != "establish.padding" {
		id = "padding"
	}
	f.Names = nil
	value := f.String()
	switch {
	case f.Kind == wire.KindSeconds:
		value = strconv.FormatUint(f.Value, 10)
	case f.Kind == wire.KindTime:
		value = time.Unix(int64(f.Value), 0).UTC().Format("Jan _2, 2006 15:04:05.000000000 MST")
	case f.Kind == wire.KindUTF16:
		value = asPDML(wire.UTF16(f.Bytes).String())
	case f.Kind == wire.KindBytes && id == "security.security_id":
		value = hex.EncodeToString(f.Bytes)
	case f.Kind == wire.KindBytes || f.Kind == wire.KindReserved:
		value = strings.ReplaceAll(fmt.Sprintf("% x", f.Bytes), " ", ":")
	}
	d.lines = append(d.lines, d.line(id, f.Offset, f.Length, value))
	for _, part := range f.Bits {
		d.lines = append(d.lines, d.line(bitsID(id, part), f.Offset, f.Length, strconv.FormatUint(part.Of(f.Value), 10)))
	}
}

// asPDML ends text at a null and escapes control characters, as Wireshark does.
func asPDML(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	var escaped strings.Builder
	for _, r := range text {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0x7F {
			fmt.Fprintf(&escaped, `\x%x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func (d *describer) fact(id, value string) {
	if value != "" {
		d.lines = append(d.lines, id+" = "+asPDML(value)+"\n")
	}
}

func describeRecord(r *sniff.Record) (string, error) {
	var d describer
	decode := new(packet.Packet).Decode
	if r.Type == sniff.Ping {
		decode = new(packet.Ping).Decode
	}
	err := decode(r.Raw, &d)
	m := r.Message()
	if m != nil {
		// The body aliases Raw, and is the last thing in it with these bytes.
		d.shift = bytes.LastIndex(r.Raw, m.Properties.MessageBody)
		m.ObserveTxAck(&d)
	}
	d.fact("type", string(r.Type))
	if m != nil {
		d.fact("id", m.ID().String())
		d.fact("class", m.Properties.MessageClass.String())
		switch {
		case m.HasTransaction:
			d.fact("delivery", "transactional")
		case m.User.Recoverable:
			d.fact("delivery", "recoverable")
		default:
			d.fact("delivery", "express")
		}
		d.fact("destination", m.User.DestinationText())
		d.fact("admin_queue", m.User.AdminText())
		d.fact("response_queue", m.User.ResponseText())
		d.fact("label", m.Properties.Label.String())
	}
	return strings.Join(d.lines, ""), err
}

func packetsFromSniff(t *testing.T, file string) (packets []string, summary sniff.Summary) {
	t.Helper()
	source, err := capture.Open([]string{file}, nil, func(string) {})
	require.NoError(t, err)
	defer source.Close()
	summary, err = sniff.Decode(t.Context(), source, sniff.Options{}, func(r *sniff.Record) error {
		if r.HTTP != nil { // The dissector is for the binary protocol.
			return nil
		}
		switch r.Type {
		case sniff.TCP, sniff.Gap:
			return nil
		case sniff.Malformed:
			packets = append(packets, malformed)
			return nil
		}
		description, err := describeRecord(r)
		packets = append(packets, description)
		return err
	})
	require.NoError(t, err)
	return packets, summary
}

// requireSamePackets leaves order aside, since Wireshark shows a packet that came early where it came.
// It also shows a ping once for each interface that saw it.
func requireSamePackets(t *testing.T, want, got []string) {
	t.Helper()
	missing, extra := slices.Clone(want), []string(nil)
	for _, p := range got {
		if i := slices.Index(missing, p); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else if isCopy := strings.HasPrefix(p, "ping ") && slices.Contains(want, p); !isCopy {
			extra = append(extra, p)
		}
	}
	first := func(packets []string) string { return strings.Join(packets[:min(1, len(packets))], "") }
	require.Equal(t, first(missing), first(extra), "of %d packets, tshark lacks %d and adds %d", len(want), len(missing), len(extra))
}
