// Command bench measures msmq next to NATS and RabbitMQ on this machine, and prints Markdown tables.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// settings are the flags.
type settings struct {
	rows, skip, table, svg, profiles, dir, msmq string
	scale                                       float64
	repeat                                      int
	peers, list                                 bool
	timeout                                     time.Duration
}

func main() {
	var s settings
	flag.StringVar(&s.table, "table", "", "run only this `table`: main or wide")
	flag.StringVar(&s.rows, "rows", "", "run only the rows whose names this `regexp` matches")
	flag.StringVar(&s.skip, "skip", "^$", "leave out the rows whose names this `regexp` matches")
	flag.BoolVar(&s.list, "list", false, "list the rows, and run nothing")
	flag.Float64Var(&s.scale, "scale", 1, "multiply the message counts by this `factor`")
	flag.IntVar(&s.repeat, "repeat", 1, "report the median of `N` runs")
	flag.BoolVar(&s.peers, "peers", true, "measure NATS and RabbitMQ too")
	flag.StringVar(&s.svg, "svg", "", "write the chart to this `file`")
	flag.StringVar(&s.profiles, "cpu-profile", "", "write a CPU profile of each msmq serve, and each run of the Go API, to this `directory`")
	flag.StringVar(&s.dir, "dir", os.TempDir(), "keep the data under this `directory`, on the disk to be measured")
	flag.StringVar(&s.msmq, "msmq", "", "measure this `binary` instead of building one")
	flag.DurationVar(&s.timeout, "timeout", 5*time.Minute, "give up on one measurement after this long")
	flag.Parse()
	log.SetFlags(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s)
	if stop(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, s settings) error {
	chosen, err := s.choose()
	if err != nil {
		return err
	}
	if s.list {
		for _, r := range chosen {
			fmt.Printf("%-5s %-24s %s\n", r.table.name, r.name, r.title)
		}
		return nil
	}
	if s.dir, err = os.MkdirTemp(s.dir, "msmq-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.dir)
	if s.msmq == "" {
		if s.msmq, err = build(ctx, s.dir, "..", "./cmd/msmq", "msmq"); err != nil {
			return err
		}
	}

	results := measure(ctx, s, chosen)
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	printReport(os.Stdout, s, chosen, results)
	if s.svg != "" {
		err = writeChart(s.svg, chosen, results)
	}
	return errors.Join(err, results.err())
}

func (s settings) choose() ([]row, error) {
	if !(s.scale > 0) || s.repeat < 1 || flag.NArg() > 0 {
		return nil, errors.New("-scale and -repeat must be above 0, and there are no arguments; see -help")
	}
	pattern, err := regexp.Compile(s.rows)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	skip, err := regexp.Compile(s.skip)
	if err != nil {
		return nil, fmt.Errorf("-skip: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		return !pattern.MatchString(r.name) || skip.MatchString(r.name) || s.table != "" && s.table != r.table.name
	})
	if len(chosen) == 0 {
		return nil, errors.New("no row matches; -list shows them")
	}
	slices.SortStableFunc(chosen, func(a, b row) int { return a.rank - b.rank })
	return chosen, nil
}
