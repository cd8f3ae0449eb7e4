package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"
)

// trial is one measurement, in a lab of its own. It runs once a repeat, however many rows show it.
type trial struct {
	name string
	peer bool // of another broker, which -peers=false leaves out
	run  func(*lab) (values, error)
}

// values are what a trial found. A trial with a single value keeps it under "".
type values map[string]float64

// figure is one value of a trial.
type figure struct {
	trial *trial
	key   string
	label string // names it in the column of peers
	bar   string // if set, names it in the chart, which shows rates of 1 KiB messages
}

// single makes the figure of a trial that has one value.
func single(name string, run func(*lab) (float64, error)) figure {
	return figure{trial: &trial{name: name, run: func(l *lab) (values, error) {
		value, err := run(l)
		return values{"": value}, err
	}}}
}

func (f figure) labelled(label string) figure { f.label = label; return f }
func (f figure) charted(bar string) figure    { f.bar = bar; return f }

// target bounds the ratio of a row's figures, or the figure itself if it has only one. Zero is no bound.
type target struct{ atLeast, atMost float64 }

// row is a line of a table.
type row struct {
	name, title   string
	unit          unit
	ours, against figure
	target        target

	table *table
	rank  int
}

// table is a group of rows with the headings of their two figures.
type table struct{ name, title, ours, against string }

var (
	mainTable = &table{"main", "End to end", "ours", "peer"}
	wideTable = &table{"wide", "Ten times the input", "at 10n", "at n"}

	rows []row
)

// add registers rows, from an init function. Lower ranks are printed first.
func (t *table) add(rank int, more ...row) {
	for _, r := range more {
		r.table, r.rank = t, rank
		rows = append(rows, r)
	}
}

// outcome is all runs of a trial.
type outcome struct {
	runs    []values
	version string
	err     error
}

type results map[*trial]*outcome

// measure takes the trials in turn within each repeat, so that a noisy minute does not fall on one alone.
func measure(ctx context.Context, s settings, chosen []row) results {
	all := results{}
	for repeat := range s.repeat {
		for _, r := range chosen {
			for _, t := range []*trial{r.against.trial, r.ours.trial} {
				if t == nil || t.peer && !s.peers || ctx.Err() != nil {
					continue
				}
				if all[t] == nil {
					all[t] = new(outcome)
				}
				if o := all[t]; o.err == nil && len(o.runs) == repeat {
					o.add(ctx, s, t)
				}
			}
		}
	}
	return all
}

func (o *outcome) add(ctx context.Context, s settings, t *trial) {
	began := time.Now()
	var found values
	l, err := newLab(ctx, s, fmt.Sprintf("%s-%d", t.name, len(o.runs)+1))
	if err == nil {
		found, err = t.run(l)
		o.version, err = l.version, errors.Join(err, l.close())
	}
	if err != nil {
		o.err = fmt.Errorf("%s: %w", t.name, err)
		log.Print(o.err)
		return
	}
	o.runs = append(o.runs, found)
	log.Printf("%-32s %5.1f s", t.name, time.Since(began).Seconds())
}

// median reports false for a figure that was not measured.
func (all results) median(f figure) (float64, bool) {
	o := all[f.trial]
	if o == nil || o.err != nil {
		return 0, false
	}
	var found []float64
	for _, run := range o.runs {
		found = append(found, run[f.key])
	}
	slices.Sort(found)
	return (found[len(found)/2] + found[(len(found)-1)/2]) / 2, true
}

func (all results) failed(f figure) bool { return all[f.trial] != nil && all[f.trial].err != nil }

func (all results) err() (err error) {
	for _, o := range all {
		err = errors.Join(err, o.err)
	}
	return err
}
