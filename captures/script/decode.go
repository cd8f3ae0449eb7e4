package script

import (
	"bytes"
	"context"

	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/track"
)

// Decode passes each record of a capture file to handle.
func Decode(file []byte, handle func(*sniff.Record)) (sniff.Summary, error) {
	files := Must(capture.Open([]string{"-"}, bytes.NewReader(file), func(string) {}))
	defer files.Close()
	return sniff.Decode(context.Background(), files, sniff.Options{}, func(r *sniff.Record) error {
		handle(r)
		return nil
	})
}

// Follow runs a tracker with the hooks over a capture file.
func Follow(file []byte, hooks ...track.Hooks) (sniff.Summary, error) {
	tracker := track.New(&sniff.Filter{}, hooks...)
	summary, err := Decode(file, tracker.Add)
	tracker.Finish(summary.Last)
	return summary, err
}
