// Command run fuzzes every target in the module, and prints executions and coverage for each.
//
//	go run ./fuzz/run -time 5m
//	go run ./fuzz/run -time 10s -parallel 2 -run Packet
//
// An input that fails is kept in its package's testdata/fuzz, where "go test" runs it from then on.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"sync"
	"time"
)

type settings struct {
	each, total   time.Duration
	parallel      int
	filter        string
	list, ownOnly bool
}

func main() {
	var s settings
	flag.DurationVar(&s.each, "time", 10*time.Second, "how long to fuzz each target")
	flag.DurationVar(&s.total, "total", 0, "share this much time among the targets, in place of -time")
	flag.IntVar(&s.parallel, "parallel", 1, "how many targets run at once; they share the processors")
	flag.StringVar(&s.filter, "run", "", "only the targets whose names match this `regexp`")
	flag.BoolVar(&s.list, "list", false, "name the targets and run none")
	flag.BoolVar(&s.ownOnly, "own", false, "follow coverage in this module alone, which spares building the libraries again")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := fmt.Errorf("unexpected argument %q; choose targets with -run", flag.Arg(0))
	if flag.NArg() == 0 {
		err = run(ctx, s, os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fuzz:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings, out io.Writer) error {
	filter, err := regexp.Compile(s.filter)
	if err != nil {
		return err
	}
	if s.parallel < 1 || s.each <= 0 || s.total < 0 {
		return errors.New("-parallel, -time and -total must be positive")
	}
	targets, err := findTargets(ctx, filter)
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		return fmt.Errorf("no fuzz target matches %q", s.filter)
	}
	if s.list {
		for _, t := range targets {
			fmt.Fprintln(out, t.name, t.pkg.ImportPath)
		}
		return nil
	}
	work, err := os.MkdirTemp("", "fuzz")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := build(ctx, targets, work, s.ownOnly); err != nil {
		return err
	}
	if s.parallel = min(s.parallel, len(targets)); s.total > 0 {
		s.each = s.total / time.Duration((len(targets)+s.parallel-1)/s.parallel)
	}
	return fuzzAll(ctx, targets, s, out)
}

func fuzzAll(ctx context.Context, targets []target, s settings, out io.Writer) error {
	var (
		running  sync.WaitGroup
		mu       sync.Mutex
		failures []error
		slots    = make(chan struct{}, s.parallel)
		workers  = max(runtime.GOMAXPROCS(0)/s.parallel, 1)
	)
	fmt.Fprintf(out, "%-28s %12s %10s %8s %6s %9s\n", "TARGET", "EXECUTIONS", "A SECOND", "INPUTS", "NEW", "COVERAGE")
	for _, t := range targets {
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		running.Go(func() {
			defer func() { <-slots }()
			r, err := t.fuzz(ctx, s.each, workers)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures = append(failures, fmt.Errorf("%s in %s: %w", t.name, t.pkg.Dir, err))
				fmt.Fprintf(out, "%-28s FAILED\n", t.name)
				return
			}
			fmt.Fprintf(out, "%-28s %12d %10.0f %8d %6d %9d\n", t.name, r.executions, float64(r.executions)/r.length.Seconds(), r.inputs, r.found, r.coverage)
		})
	}
	running.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	fmt.Fprintf(out, "%d targets, %v each, %d failed. COVERAGE counts the fuzzer's coverage bits.\n", len(targets), s.each.Round(time.Millisecond), len(failures))
	return errors.Join(failures...)
}
