package sniff

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/msmq/msmq/packet"
)

// Filter selects records. A record must match every field that is set, and any one value of a list.
// The zero value selects all.
type Filter struct {
	// Queues are destinations: whole format names, or what follows a backslash in one, in any letter case.
	Queues []string
	// Labels are parts of a label, in any letter case.
	Labels []string
	// IDs select those messages, and the acknowledgments and replies that name them.
	IDs     []packet.MessageID
	Classes []packet.Class
	// Negative adds every class that tells of a failure to Classes.
	Negative bool
	// Hosts are at either end.
	Hosts []netip.Prefix
	// Since is included, and Until is not.
	Since, Until time.Time
}

// OnMessages reports whether the filter asks for something that only a message has.
func (f *Filter) OnMessages() bool {
	return len(f.Queues)+len(f.Labels)+len(f.IDs)+len(f.Classes) > 0 || f.Negative
}

// Match reports whether the filter selects the record.
func (f *Filter) Match(r *Record) bool {
	if !f.MatchPlace(r.Src, r.Dst, r.Time, r.Time) {
		return false
	}
	if !f.OnMessages() {
		return true
	}
	m := r.Message()
	return m != nil &&
		f.matchClass(m.Properties.MessageClass) &&
		anyOf(f.IDs, func(id packet.MessageID) bool {
			return id == m.ID() || id == m.Properties.CorrelationID || id == r.TxAck.MessageID
		}) &&
		anyOf(f.Queues, func(queue string) bool { return namesQueue(queue, m.User.DestinationText()) }) &&
		anyOf(f.Labels, func(part string) bool {
			return strings.Contains(strings.ToLower(m.Properties.Label.String()), strings.ToLower(part))
		})
}

func (f *Filter) matchClass(class packet.Class) bool {
	return len(f.Classes) == 0 && !f.Negative || f.Negative && class.Negative() || slices.Contains(f.Classes, class)
}

// MatchPlace applies Hosts, Since and Until alone, to something between two ends that lasted from first to last.
func (f *Filter) MatchPlace(a, b netip.AddrPort, first, last time.Time) bool {
	return (f.Since.IsZero() || !last.Before(f.Since)) && (f.Until.IsZero() || first.Before(f.Until)) &&
		anyOf(f.Hosts, func(hosts netip.Prefix) bool { return hosts.Contains(a.Addr()) || hosts.Contains(b.Addr()) })
}

func anyOf[T any](values []T, match func(T) bool) bool {
	return len(values) == 0 || slices.ContainsFunc(values, match)
}

func namesQueue(typed, destination string) bool {
	typed = strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(typed), "formatname:"), `.\`)
	before, found := strings.CutSuffix(strings.ToLower(destination), typed)
	return found && (before == "" || strings.ContainsAny(before[len(before)-1:], `\/:=`))
}
