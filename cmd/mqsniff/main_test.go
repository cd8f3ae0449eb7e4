package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/sniff/diagnose"
)

const (
	folder = "../../captures/"
	shopID = "5a0b7c1e-3d42-4f60-9b18-c2e4a6d80f13"
)

type result struct {
	out, err string
	status   int
}

func mqsniff(t *testing.T, stdin []byte, args ...string) result {
	var out, err strings.Builder
	status := run(t.Context(), args, bytes.NewReader(stdin), &out, &err)
	return result{out.String(), err.String(), status}
}

func (r result) lines() int { return strings.Count(r.out, "\n") }

func TestTheWindowsConversation(t *testing.T) {
	capture := testenv.Shared(t, "windows/conversation.pcap")
	listing := mqsniff(t, capture, "-")
	require.Equal(t, 8, listing.lines())
	require.Contains(t, listing.out, `557358d1-9150-9595-4997-b6e611ea26c6\2286 to DIRECT=OS:a04bm02\q "mqsender label"`)
	require.Equal(t, result{}, mqsniff(t, capture, "diagnose", "--json", "-"))
}

func TestFilters(t *testing.T) {
	for filter, want := range map[string]int{
		"--queue ORDERS": 3, `--queue .\private$\orders`: 3, "--queue ders": 0, "--queue orders --queue replies": 4,
		`--queue FormatName:DIRECT=TCP:192.0.2.10\private$\replies`: 1,
		"--label SHIP": 1, "--label order --queue replies": 0,
		"--id " + shopID + `\1`: 2, "--class normal": 4, "--class nack": 0,
		"--host 192.0.2.10": 10, "--host 192.0.2.0/24": 10, "--host 192.0.2.11,2001:db8::1": 0,
		"--since 5ms": 2, "--until 5ms": 8, "--since 09:30:00.005": 2, "--since 2025-03-04T10:30:00.005+01:00": 2, "--since 2025-03-05": 0,
	} {
		got := mqsniff(t, nil, append(strings.Fields(filter), folder+"recoverable.pcap")...)
		require.Equal(t, []int{0, want}, []int{got.status, got.lines()}, filter)
	}
	refused := mqsniff(t, nil, "trace", "--json", "--class", "nack", folder+"queue-not-found.pcap")
	require.Contains(t, refused.out, `"label":"order 1"`, "a refusal selects the message that it is about")
	require.Contains(t, mqsniff(t, nil, "--queue", "orders", folder+"lost-segment.pcap").err, "may hide matching messages")
}

func TestMistakesAreNamed(t *testing.T) {
	good := " " + folder + "express.pcap"
	for _, c := range []struct {
		args, says string
		status     int
	}{
		{"", "name a capture file", 2},
		{"--frobnicate" + good, "unknown flag", 2},
		{"diagnos" + good, "did you mean diagnose?", 2},
		{"--id 5" + good, "--id", 2},
		{"--class sad" + good, "--class", 2},
		{"--host depot" + good, "give an address", 2},
		{"--since noon" + good, "noon is not a time", 2},
		{"--color red" + good, "auto, always or never", 2},
		{"-w copy.pcap" + good, "need -i", 2},
		{"-i lo" + good, "not both", 2},
		{"-i lo --port msmq", "--port msmq", 2},
		{"extract" + good, "-o", 2},
		{"report -o main_test.go" + good, "not replaced", 2},
		{"report -o absent/report.html -", "the folder for absent/report.html", 1},
		{"--queue absent" + good, "the filters match none of 9 packets", 0},
		{"trace --troubled" + good, "the filters match none of 2 messages", 0},
		{"absent.pcap", "absent.pcap", 1},
		{folder, "is a directory", 1},
		{"diagnose main_test.go", "main_test.go: not a pcap or pcapng file", 1},
	} {
		got := mqsniff(t, nil, strings.Fields(c.args)...)
		require.Contains(t, got.err, c.says, c.args)
		require.Equal(t, result{"", got.err, c.status}, got, c.args)
	}
}

func TestTextFromACaptureStaysText(t *testing.T) {
	for _, args := range []string{"", "-v -x", "--json -v", "trace", "trace --json", "stats", "stats --json", "extract -o DIR", "extract --json -o DIR", "report -o -"} {
		words := strings.Fields(args)
		if i := slices.Index(words, "DIR"); i >= 0 {
			words[i] = t.TempDir()
		}
		got := mqsniff(t, nil, append(words, folder+"hostile-text.pcap")...)
		require.Contains(t, got.out, "onerror", args)
		require.False(t, strings.ContainsFunc(got.out, func(r rune) bool { return terminal.Unsafe(r) && r != '\n' && r != '\t' }), args)
		for line := range strings.Lines(got.out) {
			require.True(t, !strings.Contains(args, "--json") || json.Valid([]byte(line)), line)
		}
	}
}

func TestColourComesOnlyWhenAskedFor(t *testing.T) {
	for _, command := range []string{"-v", "trace", "diagnose"} {
		plain := mqsniff(t, nil, command, folder+"queue-not-found.pcap").out
		coloured := mqsniff(t, nil, command, "--color", "always", folder+"queue-not-found.pcap").out
		require.NotEqual(t, plain, coloured)
		require.Equal(t, plain, regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(coloured, ""))
	}
}

func TestExtract(t *testing.T) {
	extracted := func(args ...string) (dir string, files map[string]string) {
		dir, files = filepath.Join(t.TempDir(), "new"), map[string]string{}
		require.Zero(t, mqsniff(t, nil, append([]string{"extract", "-o", dir}, args...)...).status)
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		for _, entry := range entries {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			require.NoError(t, err)
			files[entry.Name()] = string(data)
		}
		return dir, files
	}
	_, files := extracted("--label", "activex-int", "--label", "rebus", folder+"bodies.pcap")
	require.Equal(t, map[string]string{
		"000001.bin": "\xd6\xff\xff\xff", "000002.bin": `{"boxes":3}`, "000002.extension": `{"rbs2-msg-type":"Shop.PlaceOrder, Shop"}`,
	}, files)
	_, files = extracted("--decode", "--label", "activex", folder+"bodies.pcap")
	require.Equal(t, map[string]string{"000001.txt": "Grüße", "000002.txt": "-42"}, files)

	dir, files := extracted(folder + "reconnect.pcap")
	require.Len(t, files, 3, "two of the three messages were sent twice")
	again := mqsniff(t, nil, "extract", "-o", dir, folder+"bodies.pcap")
	require.Equal(t, 1, again.status)
	require.Contains(t, again.err, "000001.bin exists already")
}

func TestAPipeShowsItsPacketsAtOnceAndEndsOnASignal(t *testing.T) {
	capture, err := os.ReadFile(folder + "express.pcap")
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		stdin, tcpdump := io.Pipe()
		defer tcpdump.Close()
		ctx, signal := context.WithCancel(t.Context())
		var out strings.Builder
		status := make(chan int)
		go func() { status <- run(ctx, []string{"-"}, stdin, &out, &out) }()
		_, err := tcpdump.Write(capture)
		require.NoError(t, err)
		synctest.Wait()
		require.Equal(t, 9, strings.Count(out.String(), "\n"))
		signal()
		require.Zero(t, <-status)
	})
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestAFailedWriteIsAFailure(t *testing.T) {
	for _, command := range []string{"--json", "trace", "stats", "diagnose"} {
		var stderr strings.Builder
		require.Equal(t, 1, run(t.Context(), []string{command, folder + "queue-not-found.pcap"}, nil, fullDisk{}, &stderr))
		require.Contains(t, stderr.String(), "no space left")
	}
}

func TestTheProgressBarShowsOnlyOnLongReadsAndLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		screen := func(readingTime time.Duration) string {
			var out strings.Builder
			stop := (&progress{out: &out}).watch(func() (int64, int64) { return 5e8, 1e9 })
			time.Sleep(readingTime)
			stop()
			return out.String()
		}
		require.Empty(t, screen(progressDelay/2))
		bar := "[===============               ]  50% of 1000 MB"
		require.Equal(t, "\r"+bar+"\r"+strings.Repeat(" ", len(bar))+"\r", screen(progressDelay+progressInterval/2))
	})
}

func TestTheExamplesInHelpWork(t *testing.T) {
	captures, err := filepath.Abs(folder)
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	for _, command := range []string{"--help", "trace", "diagnose", "stats", "extract", "report"} {
		examples := regexp.MustCompile(`(?m)^  mqsniff (.*captures/.*)$`).FindAllStringSubmatch(mqsniff(t, nil, command, "--help").out, -1)
		require.NotEmpty(t, examples, command)
		for _, example := range examples {
			var args []string
			for _, word := range regexp.MustCompile(`'[^']*'|\S+`).FindAllString(example[1], -1) {
				args = append(args, strings.Replace(strings.Trim(word, "'"), "captures", captures, 1))
			}
			got := mqsniff(t, nil, args...)
			require.True(t, got.status == 0 || command == "diagnose", got.err)
			require.True(t, got.out != "" || command == "report", example[0])
		}
	}
	require.Contains(t, mqsniff(t, nil, "wireshark").out, "Proto(")
}

func TestTheManualListsEveryCode(t *testing.T) {
	manual, err := os.ReadFile("../../docs/mqsniff.md")
	require.NoError(t, err)
	for code := range diagnose.Catalogue {
		require.Contains(t, string(manual), "| `"+string(code)+"` |")
	}
}
