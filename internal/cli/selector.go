package cli

import (
	"errors"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/qm/queue"
)

// The most that one read asks for.
const (
	batchBytes    = 1 << 20
	batchMessages = 8192
)

// selector holds the flags that say which messages recv, peek and move take.
type selector struct {
	read  queue.Read
	count int
	all   bool
}

// seekValue is a flag that takes a lookup id.
type seekValue struct {
	read *queue.Read
	seek queue.Seek
}

func (v seekValue) String() string { return "" }
func (v seekValue) Type() string   { return "id" }

func (v seekValue) Set(text string) (err error) {
	v.read.Seek = v.seek
	if v.read.LookupID, err = strconv.ParseUint(text, 10, 64); err != nil {
		return errors.New("a lookup id is the number that --json prints as lookup_id")
	}
	return nil
}

func (s *selector) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVarP(&s.count, "count", "n", 1, "take `N` messages")
	flags.BoolVar(&s.all, "all", false, "take all that are there now, even none")
	flags.Bool("first", false, "start at the front of the queue, as by default")
	flags.Bool("last", false, "start at the back of the queue, and go backward")
	flags.Var(seekValue{&s.read, queue.At}, "lookup-id", "take the message with this lookup `id`")
	flags.Var(seekValue{&s.read, queue.After}, "next", "start after this lookup `id`")
	flags.Var(seekValue{&s.read, queue.Before}, "previous", "start before this lookup `id`, and go backward")
	textVar(flags, &s.read.ID, "id", "take only the message with this message `id`")
	textVar(flags, &s.read.CorrelationID, "correlation-id", "take only messages with this correlation `id`")
	cmd.MarkFlagsMutuallyExclusive("count", "all")
	cmd.MarkFlagsMutuallyExclusive("first", "last", "lookup-id", "next", "previous")
	cmd.MarkFlagsMutuallyExclusive("count", "lookup-id")
}

// finish checks the flags and completes the read.
func (s *selector) finish(cmd *cobra.Command) error {
	if last, _ := cmd.Flags().GetBool("last"); last {
		s.read.Seek = queue.Last
	}
	if s.count < 1 {
		return misuse("-n is %d, but must be at least 1", s.count)
	}
	// To the queue manager a zero id means any message.
	if cmd.Flags().Changed("id") && s.read.ID.IsZero() || cmd.Flags().Changed("correlation-id") && s.read.CorrelationID.IsZero() {
		return misuse("an id of all zeros selects nothing")
	}
	if s.all {
		s.count = math.MaxInt
	}
	if s.read.Seek == queue.At {
		s.count = 1
	}
	s.read.MaxBytes = batchBytes
	return nil
}

// next returns the read for the batch that follows so many messages.
func (s *selector) next(taken int) queue.Read {
	read := s.read
	read.Max = min(s.count-taken, batchMessages)
	return read
}

// passed moves on from a message that stays in the queue.
func (s *selector) passed(lookupID uint64) {
	s.read.LookupID = lookupID
	switch s.read.Seek {
	case queue.First:
		s.read.Seek = queue.After
	case queue.Last:
		s.read.Seek = queue.Before
	}
}
