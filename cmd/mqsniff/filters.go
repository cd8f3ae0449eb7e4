package main

import (
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
)

// filters is the flags that select records, as typed and as parsed.
type filters struct {
	ids, classes, hosts []string
	since, until        string
	filter              sniff.Filter
}

func (f *filters) addFilterFlags(c *cobra.Command) {
	flags := c.Flags()
	flags.StringArrayVar(&f.filter.Queues, "queue", nil, "only messages to this `QUEUE`: orders, private$\\orders or a format name")
	flags.StringArrayVar(&f.filter.Labels, "label", nil, "only messages whose label holds this `TEXT`")
	flags.StringArrayVar(&f.ids, "id", nil, "only the message with this `ID`, and what answers it")
	flags.StringSliceVar(&f.classes, "class", nil, "only messages of this `CLASS`, such as normal or nack_bad_dst_q; nack is any refusal")
	flags.StringSliceVar(&f.hosts, "host", nil, "only traffic to or from this `ADDRESS` or network")
	flags.StringVar(&f.since, "since", "", "only from this `TIME` on: 2025-03-04T09:30:00Z, 09:30 (UTC), or 90s after the first frame")
	flags.StringVar(&f.until, "until", "", "only before this `TIME`")
}

func (f *filters) parseFilters() error {
	for _, text := range f.ids {
		id, err := packet.ParseMessageID(text)
		if err != nil {
			return misusef("--id: %w; quote it, so that the shell keeps its backslash", err)
		}
		f.filter.IDs = append(f.filter.IDs, id)
	}
	for _, text := range f.classes {
		if strings.EqualFold(text, "nack") {
			f.filter.Negative = true
		} else if class, err := packet.ParseClass(text); err == nil {
			f.filter.Classes = append(f.filter.Classes, class)
		} else {
			return misusef("--class: %w", err)
		}
	}
	for _, text := range f.hosts {
		hosts, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil {
			hosts = netip.PrefixFrom(address, address.BitLen())
		} else if err != nil {
			return misusef("--host %s: give an address such as 192.0.2.7, or a network such as 192.0.2.0/24", text)
		}
		f.filter.Hosts = append(f.filter.Hosts, hosts)
	}
	return f.setTimes(time.Now())
}

// setTimes sets Since and Until for a capture that begins at start.
func (f *filters) setTimes(start time.Time) (err error) {
	if f.filter.Since, err = parseTime(f.since, start); err == nil {
		f.filter.Until, err = parseTime(f.until, start)
	}
	return err
}

func parseTime(text string, start time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if offset, err := time.ParseDuration(text); err == nil {
		return start.Add(offset), nil
	}
	day := start.UTC().Format(time.DateOnly) + "T"
	for _, typed := range []string{strings.Replace(text, " ", "T", 1), day + text} {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
			if t, err := time.Parse(layout, typed); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, misusef("%s is not a time; write 2025-03-04T09:30:00Z, 09:30 (UTC, on the capture's first day) or 90s", text)
}

// clockSetter is a source that resolves the filter's times against its first frame.
type clockSetter struct {
	capture.Source
	filters *filters
	set     bool
}

func (c *clockSetter) Next(frame *capture.Frame) error {
	err := c.Source.Next(frame)
	if err == nil && !c.set {
		c.set = true
		return c.filters.setTimes(frame.Time)
	}
	return err
}
