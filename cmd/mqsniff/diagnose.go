package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/sniff/diagnose"
	"github.com/msmq/msmq/sniff/show"
)

func (a *app) diagnoseCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "diagnose FILE...",
		Short: "Say why messages are stuck or gone",
		Long: `diagnose prints each failure that the capture shows, with its frames, how sure it is, and the remedy.
It exits 1 if it found something. A healthy capture gives nothing.

Capture both directions of TCP port 1801 for at least a minute: acknowledgments may come on a
connection of their own, and a sender waits 30 seconds before it tries again.`,
		Example: `  mqsniff diagnose captures/return-path-blocked.pcap
  mqsniff diagnose --json captures/queue-not-found.pcap
  sudo mqsniff diagnose -i eth0 --duration 90s`,
		RunE: func(c *cobra.Command, files []string) error {
			doctor := diagnose.New()
			summary, err := a.follow(c.Context(), files, doctor.Hooks())
			if err != nil {
				return err
			}
			findings := doctor.Findings()
			var text []byte
			for i, f := range findings {
				if a.json {
					text = append(show.AppendJSON(text, f), '\n')
				} else if text = f.AppendText(text, a.color()); i < len(findings)-1 {
					text = append(text, '\n')
				}
			}
			if len(findings) > 0 {
				return cmp.Or(a.write(text), errFindings)
			}
			if !a.json {
				a.say("no findings in %s over %s", show.Count(summary.Packets, "packet"), show.Duration(summary.Last.Time.Sub(summary.First.Time)))
			}
			return nil
		},
	}
	a.addJSONFlag(c, "one JSON object for each finding")
	a.addColorFlag(c)
	a.addInputFlags(c)
	return c
}
