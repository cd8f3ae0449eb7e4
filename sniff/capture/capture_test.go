package capture_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/sniff/capture"
)

var text = strings.Repeat("0123456789", 300)

// talk returns six segments: a handshake, then text from the client.
func talk(v6 bool) *script.Capture {
	client, server := "192.0.2.10", "192.0.2.20:1801"
	if v6 {
		client, server = "2001:db8::10", "[2001:db8::20]:1801"
	}
	c := script.New()
	end, _ := c.Dial(netip.MustParseAddr(client), netip.MustParseAddrPort(server))
	end.Write([]byte(text))
	return c
}

type result struct {
	payload  string
	missing  int
	last     capture.Segment
	warnings []string
	err      error
}

func read(t *testing.T, contents ...[]byte) (r result) {
	var names []string
	for _, data := range contents {
		names = append(names, filepath.Join(t.TempDir(), "capture"))
		require.NoError(t, os.WriteFile(names[len(names)-1], data, 0o600))
	}
	files, err := capture.Open(names, nil, func(warning string) { r.warnings = append(r.warnings, warning) })
	require.NoError(t, err)
	defer files.Close()
	unwrapper := capture.NewUnwrapper()
	for {
		var frame capture.Frame
		if err := files.Next(&frame); errors.Is(err, io.EOF) {
			return r
		} else if err != nil {
			return result{err: err}
		}
		if unwrapper.Unwrap(&frame, &r.last) {
			r.payload += string(r.last.Payload)
			r.missing += r.last.Missing
		}
	}
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	w.Close()
	return out.Bytes()
}

func TestEveryLinkInBothFormatsAndIPVersions(t *testing.T) {
	for _, link := range script.Links {
		for _, c := range []*script.Capture{talk(false), talk(true)} {
			frames := link.Frames(c.Segments)
			for _, file := range [][]byte{script.Pcap(frames), script.Pcapng(frames)} {
				got, want := read(t, file), c.Segments[5]
				require.Equal(t, text, got.payload, link.Name)
				got.last.Payload, want.Payload, want.Frame = nil, nil, 6
				require.Equal(t, want, got.last, link.Name)
				require.Empty(t, got.warnings)
			}
		}
	}
}

func TestCapturesInARow(t *testing.T) {
	segments := talk(false).Segments
	first, rest := script.Ethernet.Frames(segments[:4]), script.Raw.Frames(segments[4:])
	for name, files := range map[string][][]byte{
		"two files":         {script.Pcap(first), zipped(script.Pcapng(rest))},
		"two sections":      {slices.Concat(script.Pcapng(first), script.Pcapng(rest))},
		"cat of pcap files": {slices.Concat(script.Pcap(first), script.Pcap(rest))},
		"cat of both kinds": {slices.Concat(zipped(script.Pcap(first)), zipped(script.Pcapng(rest)))},
	} {
		got := read(t, files...)
		require.Equal(t, text, got.payload, name)
		require.EqualValues(t, 6, got.last.Frame, name)
		require.Empty(t, got.warnings, name)
	}
	for i := range rest {
		rest[i].Time = rest[i].Time.AddDate(0, 0, 1)
	}
	require.Contains(t, read(t, script.Pcap(rest), script.Pcap(first)).warnings[0], "time order")
}

func TestFragmentsInReverseOrder(t *testing.T) {
	for _, c := range []*script.Capture{talk(false), talk(true)} {
		var frames []capture.Frame
		for i, s := range c.Segments {
			for _, fragment := range slices.Backward(script.Fragments(s, 512, uint16(i))) {
				frames = append(frames, script.Ethernet.Frame(s.Stamp, fragment))
			}
		}
		require.Len(t, frames, 10)
		require.Equal(t, text, read(t, script.Pcap(frames)).payload)
	}
}

func TestOffloadedAndSnappedFramesKeepTheirTrueLength(t *testing.T) {
	for lengthField, c := range map[int]*script.Capture{2: talk(false), 4: talk(true)} {
		for _, offloaded := range []bool{false, true} {
			frames := script.Raw.Frames(c.Segments)
			for i := range frames {
				if offloaded {
					clear(frames[i].Data[lengthField:][:2])
				}
				frames[i].Data = frames[i].Data[:min(frames[i].Length, 96)]
			}
			got := read(t, script.Pcap(frames))
			require.Equal(t, len(text), len(got.payload)+got.missing)
			require.Contains(t, got.warnings[0], "snap length of 96 bytes cut 3 frames")
		}
	}
}

func TestACutFileGivesWhatItHoldsAndAWarning(t *testing.T) {
	frames := script.Ethernet.Frames(talk(false).Segments)
	lastSize := len(frames[5].Data)
	for _, file := range [][]byte{script.Pcap(frames), script.Pcapng(frames)} {
		for _, cut := range []int{10, lastSize, lastSize + 8} {
			got := read(t, file[:len(file)-cut])
			require.Equal(t, text[:2*1460], got.payload)
			require.Contains(t, got.warnings[0], "cut short after 5 whole frames")
		}
		packed := zipped(file)
		require.Contains(t, read(t, packed[:len(packed)-12]).warnings[0], "cut short")
	}
}

func TestOtherFormatsAreNamed(t *testing.T) {
	trace := []byte{2: 1, 74: 2, 75: 0xc0, 200: 0}
	for want, file := range map[string][]byte{
		"Network Monitor capture; convert it with: editcap": []byte("GMBU\x00\x02\x01\x00"),
		"pktmon etl2pcap":  trace,
		"bare MSMQ packet": []byte("\x10\x00\x03\x00LIOR\x24\x00\x00\x00"),
		"is empty":         nil,
		"not a pcap":       []byte("a text file, of all things"),
		"file header":      talk(false).Pcap()[:20],
	} {
		require.ErrorContains(t, read(t, file).err, want)
	}
}
