package main

import (
	"github.com/spf13/cobra"

	"github.com/msmq/msmq/sniff/stats"
)

func (a *app) statsCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "stats FILE...",
		Short: "Count messages, bytes, delays and stalls for each session and queue",
		Long: `stats counts user messages, with their MSMQ headers. ACK is the time from a message to the SessionAck
that counts it. A stall is a time during which the sender's window was full.`,
		Example: `  mqsniff stats captures/slow-receiver.pcap
  mqsniff stats --json --queue orders captures/recoverable.pcap`,
		RunE: func(c *cobra.Command, files []string) error {
			counter := stats.New()
			if _, err := a.follow(c.Context(), files, counter.Hooks()); err != nil {
				return err
			}
			if a.json {
				return counter.Result().WriteJSON(a.out)
			}
			return counter.Result().WriteText(a.out)
		},
	}
	a.addJSONFlag(c, "one JSON object")
	a.addFilterFlags(c)
	a.addInputFlags(c)
	return c
}
