package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/stream"
	"github.com/msmq/msmq/sniff/track"
)

// input is the flags that say what to read.
type input struct {
	live     capture.LiveOptions
	ports    []string
	savePath string
	duration time.Duration
	filters
	keyFiles []string
	// annotators add to each record before any command sees it.
	annotators []sniff.Annotator
	resumed    func(capture.Stamp)
}

func (a *app) addInputFlags(c *cobra.Command) {
	flags := c.Flags()
	flags.StringVarP(&a.live.Interface, "interface", "i", "", "capture live on `IFACE`, or on \"any\", until Ctrl-C (Linux)")
	flags.StringSliceVar(&a.ports, "port", nil, "with -i: the `PORTS` to capture, or \"any\" for all IP traffic (default 1801,3527)")
	flags.BoolVar(&a.live.Promiscuous, "promiscuous", false, "with -i: capture other hosts' frames too, as on a mirror port")
	flags.StringVarP(&a.savePath, "write", "w", "", "with -i: also save the frames in a new pcap `FILE`")
	flags.StringArrayVar(&a.keyFiles, "key", nil, "decrypt bodies with the private key in this PEM or PFX `FILE` (password in $MSMQ_KEY_PASSWORD); repeat for more")
	flags.DurationVar(&a.duration, "duration", 0, "with -i: stop after this `TIME`, such as 90s")
}

// decode passes the records of the files, or of the live capture, to handle.
func (a *app) decode(ctx context.Context, files []string, handle func(*sniff.Record) error) (sniff.Summary, error) {
	if err := a.parseFilters(); err != nil {
		return sniff.Summary{}, err
	}
	if err := a.addKeys(); err != nil {
		return sniff.Summary{}, err
	}
	read := a.decodeFiles
	switch live := a.live.Interface != ""; {
	case live && len(files) > 0:
		return sniff.Summary{}, misusef("give files or -i, not both")
	case live:
		read = a.decodeLive
	case len(files) == 0:
		return sniff.Summary{}, misusef(`name a capture file, "-" for standard input, or an interface with -i`)
	case a.savePath != "" || len(a.ports) > 0 || a.live.Promiscuous || a.duration != 0:
		return sniff.Summary{}, misusef("-w, --port, --promiscuous and --duration need -i; in a file, MSMQ is found on any port")
	}
	var summary sniff.Summary
	err := read(ctx, files, func(ctx context.Context, source capture.Source) (err error) {
		options := sniff.Options{Annotators: a.annotators, Warn: a.warn, Idle: a.out.Flush, Resumed: a.resumed}
		summary, err = sniff.Decode(ctx, &clockSetter{Source: source, filters: &a.filters}, options, handle)
		return err
	})
	if err == nil && summary.Packets+summary.Gaps+summary.Malformed == 0 {
		a.warn(fmt.Sprintf("no MSMQ packets in %s", show.Count(summary.Last.Frame, "frame")))
	}
	return summary, err
}

type decodeFunc func(context.Context, capture.Source) error

func (a *app) decodeFiles(ctx context.Context, names []string, decode decodeFunc) error {
	var stdin pipedInput
	if slices.Contains(names, "-") {
		stdin = a.pipeInput(ctx)
		defer stdin.Close()
	}
	files, err := capture.Open(names, stdin, a.warn)
	if err != nil {
		return err
	}
	defer files.Close()
	defer a.startProgress(files)()
	if err = decode(ctx, files); errors.Is(err, context.Canceled) && names[len(names)-1] == "-" {
		return nil // Ctrl-C is how a pipe from tcpdump ends.
	} else if errors.Is(err, context.Canceled) {
		return errors.New("interrupted before the end of the capture")
	}
	return err
}

// pipedInput is standard input, which may be a live capture that keeps a read waiting. It shows the results so far
// before each read, and a signal ends it as its writer would.
type pipedInput struct {
	*io.PipeReader
	out *bufio.Writer
}

func (a *app) pipeInput(ctx context.Context) pipedInput {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.Close() })
	go func() {
		_, err := io.Copy(writer, a.stdin)
		writer.CloseWithError(err)
	}()
	return pipedInput{reader, a.out}
}

func (p pipedInput) Read(b []byte) (int, error) {
	_ = p.out.Flush() // The writer keeps its error for the next write.
	return p.PipeReader.Read(b)
}

func (a *app) decodeLive(ctx context.Context, _ []string, decode decodeFunc) (err error) {
	if a.live.Ports, err = parsePorts(a.ports); err != nil {
		return err
	}
	live, err := capture.Listen(a.live)
	if err != nil {
		return err
	}
	defer func() {
		frames, dropped, closeErr := live.Close()
		a.say("%s captured, %d dropped by the kernel", show.Count(frames, "frame"), dropped)
		err = errors.Join(err, closeErr)
	}()
	var source capture.Source = live
	if a.savePath != "" {
		saver, saveErr := capture.Save(live, a.savePath)
		if saveErr != nil {
			return saveErr
		}
		defer func() { err = errors.Join(err, saver.Close()) }()
		source = saver
	}
	if a.duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, a.duration)
		defer cancel()
	}
	a.say("capturing on %s; stop with Ctrl-C", a.live.Interface)
	// Stopping the source, and not the decoder, lets the frames that the kernel holds come through.
	defer context.AfterFunc(ctx, live.Stop)()
	return decode(context.WithoutCancel(ctx), source)
}

func parsePorts(typed []string) (ports []uint16, err error) {
	if len(typed) == 0 {
		return []uint16{packet.Port, packet.PingPort}, nil
	}
	for _, text := range typed {
		if text == "any" {
			return nil, nil
		}
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return nil, misusef(`--port %s: give a number up to 65535, or "any"`, text)
		}
		ports = append(ports, uint16(port))
	}
	return ports, nil
}

// follow runs a tracker with the hooks over the input.
func (a *app) follow(ctx context.Context, files []string, hooks ...track.Hooks) (sniff.Summary, error) {
	breaks, oneWay := 0, 0
	tracker := track.New(&a.filter, append(hooks, track.Hooks{Ended: func(s *track.Session) {
		if s.Packets > 0 && s.Seen(stream.Client) != s.Seen(stream.Server) {
			oneWay++
		}
	}})...)
	a.resumed = func(at capture.Stamp) {
		breaks++
		tracker.Resume(at)
	}
	summary, err := a.decode(ctx, files, func(r *sniff.Record) error {
		tracker.Add(r)
		a.memory.afterRecord()
		return a.failure
	})
	tracker.Finish(summary.Last)
	if err == nil && summary.Gaps > 0 {
		a.warn(fmt.Sprintf("the capture has %s, so some messages and answers are missing from it", show.Count(summary.Gaps, "gap")))
	}
	if err == nil && breaks > 0 {
		a.warn(fmt.Sprintf("the capture has %s between its files or sections, and would lack an answer that came then", show.Count(breaks, "break")))
	}
	if err == nil && oneWay > 0 {
		a.warn(fmt.Sprintf("the capture has only one direction of %s, and would lack the answers there", show.Count(oneWay, "session")))
	}
	return summary, cmp.Or(err, a.failure)
}
