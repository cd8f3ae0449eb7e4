package main

import (
	"github.com/spf13/cobra"

	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/track"
)

func (a *app) traceCommand() *cobra.Command {
	var troubled bool
	c := &cobra.Command{
		Use:   "trace FILE...",
		Short: "Follow each message to its fate",
		Long: `trace follows each message across connections and in both directions:

  sent, resent    the message's packet
  acknowledged    the peer counted it; that does not mean that it entered its queue
  stored          the peer has it on disk
  ordered         an OrderAck covers it
  queued          ack_reach_queue came to its admin queue
  received        an application read it: ack_receive, or a positive FinalAck
  refused         a NACK, or a negative FinalAck`,
		Example: `  mqsniff trace captures/transactional.pcap
  mqsniff trace --troubled --json captures/queue-not-found.pcap`,
		RunE: func(c *cobra.Command, files []string) error {
			a.streaming = true
			color, messages, shown := a.color(), 0, false
			_, err := a.follow(c.Context(), files, track.Hooks{Done: func(m *track.Message) {
				if messages++; !m.Selected || troubled && !m.Troubled() {
					return
				}
				if shown = true; a.json {
					a.failure = a.write(show.AppendTraceJSON(a.buffer(), m))
				} else {
					a.failure = a.write(show.AppendTrace(a.buffer(), m, color))
				}
			}})
			if err == nil && !shown && messages > 0 {
				a.say("the filters match none of %s", show.Count(messages, "message"))
			}
			return err
		},
	}
	c.Flags().BoolVar(&troubled, "troubled", false, "only messages that were refused, were resent or still await an answer")
	a.addJSONFlag(c, "one JSON object for each message")
	a.addColorFlag(c)
	a.addFilterFlags(c)
	a.addInputFlags(c)
	return c
}
