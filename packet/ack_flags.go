package packet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/msmq/msmq/wire"
)

// AckFlags says which acknowledgments the sender wants in its admin queue (MS-MQMQ 2.2.19.3).
type AckFlags uint8

// The four flags, and the four levels that Windows makes of them.
const (
	AckArrival  AckFlags = 1 // PA: the message reached its queue
	AckReceive  AckFlags = 2 // PR: it was received
	NackArrival AckFlags = 4 // NA: it did not reach its queue
	NackReceive AckFlags = 8 // NR: it was not received

	AckFullReachQueue = AckArrival | NackArrival
	AckNackReachQueue = NackArrival
	AckFullReceive    = AckReceive | NackArrival | NackReceive
	AckNackReceive    = NackArrival | NackReceive

	allAcks = AckFullReachQueue | AckFullReceive
)

var ackFormat = &wire.Format{Kind: wire.KindFlags, Bits: []wire.Bits{
	{Name: "PA", Meaning: "acknowledge arrival", Mask: uint64(AckArrival)},
	{Name: "PR", Meaning: "acknowledge receipt", Mask: uint64(AckReceive)},
	{Name: "NA", Meaning: "report failure to arrive", Mask: uint64(NackArrival)},
	{Name: "NR", Meaning: "report failure to be received", Mask: uint64(NackReceive)},
}}

type ackName struct {
	name  string
	flags AckFlags
}

// Wider levels come first, so that printing uses the fewest names. The single flags cover what no level does.
var ackNames = []ackName{
	{"full-reach-queue", AckFullReachQueue}, {"full-receive", AckFullReceive},
	{"nack-receive", AckNackReceive}, {"nack-reach-queue", AckNackReachQueue},
	{"pos-arrival", AckArrival}, {"pos-receive", AckReceive}, {"neg-receive", NackReceive},
	{"neg-arrival", NackArrival}, {"none", 0}, {"", 0},
}

// ParseAckFlags reads levels joined by commas, in any letter case: full-reach-queue, nack-reach-queue,
// full-receive and nack-receive. It also takes none and the single flags pos-arrival, pos-receive, neg-arrival
// and neg-receive.
func ParseAckFlags(s string) (AckFlags, error) {
	var flags AckFlags
	for word := range strings.SplitSeq(s, ",") {
		name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(word)), "_", "-")
		i := slices.IndexFunc(ackNames, func(a ackName) bool { return a.name == name })
		if i < 0 {
			return 0, fmt.Errorf("%.60q is not an acknowledgment level: use full-reach-queue, nack-reach-queue, full-receive or nack-receive", word)
		}
		flags |= ackNames[i].flags
	}
	return flags, nil
}

// String returns the flags as ParseAckFlags reads them.
func (a AckFlags) String() string {
	text, _ := a.AppendText(nil)
	return string(text)
}

// AppendText appends what String returns. It never fails.
func (a AckFlags) AppendText(dst []byte) ([]byte, error) {
	var named AckFlags
	for _, level := range ackNames {
		if a&level.flags == level.flags && level.flags&^named != 0 {
			if named != 0 {
				dst = append(dst, ',')
			}
			dst, named = append(dst, level.name...), named|level.flags
		}
	}
	if named == 0 {
		dst = append(dst, "none"...)
	}
	return dst, nil
}

// MarshalText implements encoding.TextMarshaler.
func (a AckFlags) MarshalText() ([]byte, error) { return a.AppendText(nil) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *AckFlags) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAckFlags(string(text))
	return err
}
