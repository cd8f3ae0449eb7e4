package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/stream"
)

func (a *app) listCommand() *cobra.Command {
	var verbose, dump, tcp bool
	c := &cobra.Command{
		Use:   "mqsniff FILE...",
		Short: "Decode MSMQ traffic in packet captures, and learn why messages are stuck",
		Long: `mqsniff prints a line for each MSMQ packet in pcap or pcapng files, gzipped or not, on any TCP port.
Several files are read as one capture, and "-" is standard input. A line starts with the number of the
frame that completed the packet, as Wireshark counts, and its time in UTC.`,
		Example: `  mqsniff captures/recoverable.pcap
  mqsniff -v --label 'order 2' captures/recoverable.pcap
  mqsniff --json --queue orders captures/transactional.pcap
  sudo mqsniff -i eth0 -w msmq.pcap`,
		Args: cobra.ArbitraryArgs,
		RunE: func(c *cobra.Command, files []string) error {
			format := (&show.Text{Color: a.color(), Fields: verbose, Bytes: dump, Spill: a.out}).Append
			if a.json {
				format = (&show.JSON{Content: verbose, Bytes: dump, Spill: a.out}).Append
			}
			if len(files) > 0 {
				if _, err := os.Stat(files[0]); err != nil && len(files[0]) > 2 && len(c.SuggestionsFor(files[0])) > 0 {
					return misusef("%s is neither a file nor a command; did you mean %s?", files[0], c.SuggestionsFor(files[0])[0])
				}
			}
			return a.list(c.Context(), files, format, tcp)
		},
		SuggestionsMinimumDistance: 2,
	}
	c.Flags().BoolVarP(&verbose, "verbose", "v", false, "show every field with its offset, and decode bodies")
	c.Flags().BoolVarP(&dump, "hex", "x", false, "show each packet's bytes")
	c.Flags().BoolVar(&tcp, "tcp", false, "show SYN, FIN, RST and retransmissions too")
	a.addJSONFlag(c, "one JSON object for each packet or gap")
	a.addColorFlag(c)
	a.addFilterFlags(c)
	a.addInputFlags(c)
	return c
}

func (a *app) list(ctx context.Context, files []string, format func([]byte, *sniff.Record) []byte, tcp bool) error {
	a.streaming = true
	var shown, connections bool
	summary, err := a.decode(ctx, files, func(r *sniff.Record) error {
		connections = connections || r.Type == sniff.TCP
		if r.Type == sniff.TCP && (!tcp || r.Event == stream.End) || !a.filter.Match(r) {
			return nil
		}
		shown = true
		return a.write(format(a.buffer(), r))
	})
	if hidden := summary.Gaps + summary.Malformed; err == nil && hidden > 0 && a.filter.OnMessages() {
		a.warn(fmt.Sprintf("the capture has gaps or malformed packets (%d), which may hide matching messages", hidden))
	}
	switch {
	case err != nil, shown:
	case summary.Packets > 0:
		a.say("the filters match none of %s", show.Count(summary.Packets, "packet"))
	case connections && !tcp:
		a.say("there are attempts to connect: --tcp lists them, and mqsniff diagnose explains them")
	}
	return err
}
