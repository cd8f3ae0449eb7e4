package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/extract"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/track"
)

type extracted struct {
	File        string           `json:"file"`
	Frame       int64            `json:"frame"`
	ID          packet.MessageID `json:"id"`
	Destination string           `json:"destination"`
	Label       string           `json:"label"`
	BodyType    uint32           `json:"body_type"`
}

func (a *app) extractCommand() *cobra.Command {
	var folder extract.Folder
	c := &cobra.Command{
		Use:   "extract -o FOLDER FILE...",
		Short: "Write message bodies to files",
		Long: `extract writes each message's body to 000001.bin, 000002.bin and so on, and its Extension, if any, beside
it. It lists which file holds which message. A resent message is written once, and no file is replaced.`,
		Example: `  mqsniff extract -o bodies --queue orders captures/recoverable.pcap
  mqsniff extract -o texts --decode captures/bodies.pcap`,
		RunE: func(c *cobra.Command, files []string) error {
			if folder.Path == "" {
				return misusef("name a folder for the bodies with -o")
			}
			a.streaming = true
			_, err := a.follow(c.Context(), files, track.Hooks{Sent: func(r *sniff.Record, _ *track.Session, m *track.Message) {
				if m.Selected && m.Marks == 0 {
					m.Marks = 1
					a.failure = a.extract(&folder, r, m)
				}
			}})
			if err == nil && folder.Written == 0 {
				a.say("no message to extract")
			}
			return err
		},
	}
	c.Flags().StringVarP(&folder.Path, "output", "o", "", "the `FOLDER` for the files")
	c.Flags().BoolVar(&folder.Decode, "decode", false, "write bodies in known formats as readable text, to .txt files")
	a.addJSONFlag(c, "one JSON object for each file")
	a.addFilterFlags(c)
	a.addInputFlags(c)
	return c
}

func (a *app) extract(folder *extract.Folder, r *sniff.Record, m *track.Message) error {
	path, err := folder.Write(r.Message())
	if err != nil {
		return err
	}
	if a.json {
		return a.write(append(show.AppendJSON(a.buffer(), extracted{path, r.Frame, m.ID, m.Queue, m.Label, r.Message().Properties.BodyType}), '\n'))
	}
	return a.write(fmt.Appendf(a.buffer(), "%s\t%s\t%s\t%s\n", terminal.Escape(path), m.ID, terminal.Escape(m.Queue), terminal.Escape(m.Label)))
}
