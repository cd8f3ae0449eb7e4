package diagnose

import (
	"cmp"
	"math"
	"net/netip"
	"strings"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/track"
)

const (
	// patience is how long an OrderAck or an arrival acknowledgment may take: a sender's first resend interval.
	patience = 30 * time.Second
	// readingTime is how long a delivered message may lie unread before that is worth a word.
	readingTime    = 5 * time.Minute
	maxNetBIOSName = 15
	captureEnd     = math.MaxInt64
)

// causes are the refusals that have a remedy of their own.
var causes = map[packet.Class]Code{
	packet.ClassNackBadDstQ:             QueueNotFound,
	packet.ClassNackAccessDenied:        AccessDenied,
	packet.ClassNackNotTransactionalQ:   QueueKindMismatch,
	packet.ClassNackNotTransactionalMsg: QueueKindMismatch,
	packet.ClassNackQExceedQuota:        QueueQuotaExceeded,
	packet.ClassNackReachQueueTimeout:   ReachQueueTimeout,
}

// done examines a message's whole history.
func (d *Doctor) done(m *track.Message) {
	if refusal, ok := m.Step(track.Refused); ok {
		d.refusal(m, refusal)
	}
	if m.Marks != 0 {
		d.checkSignature(m)
	}
	if m.Sequence != nil {
		d.checkOrder(m)
	}
	if m.Has(track.Sent) && m.Class == packet.ClassNormal && !m.Has(track.Refused) {
		d.checkSilence(m)
	}
}

func (d *Doctor) refusal(m *track.Message, refusal track.Step) {
	queue := cmp.Or(m.Queue, m.Dst.Addr().String())
	evidence := frames(m.Steps[0].Stamp, refusal.Stamp)
	name, meaning := refusal.Reason()
	d.report(MessageRefused, Certain, queue+" "+name, evidence, "Message %s to %s got %s: %s.", m.ID, queue, name, meaning)
	if code, ok := causes[refusal.Class]; ok {
		d.report(code, Certain, queue, evidence, "For %s, the answer was %s.", queue, refusal.Class)
	}
}

// checkSilence looks at a message that the peer took, and about which it then said less than was asked for.
func (d *Doctor) checkSilence(m *track.Message) {
	fate, sent := m.Fate(), m.Steps[0]
	wait := d.now.Sub(fate.Time)
	if fate.Kind == track.Sent || wait < patience || m.Awaits() == "" && m.Response == "" || !d.wouldShowAnswer(m, captureEnd) {
		return
	}
	evidence := frames(sent.Stamp, fate.Stamp)
	switch admin := osHost(m.Admin); {
	case m.Awaits() == "FinalAck" && wait >= readingTime:
		d.report(DeliveredUnread, Possible, m.Queue, evidence,
			"Message %s reached %s, and %s later the FinalAck that it asked for has not come.", m.ID, m.Queue, show.Duration(wait))
	case m.Awaits() != "ack_reach_queue":
	case admin != "" && admin != osHost(m.Queue) && !strings.Contains(admin, ".") && d.answered[admin] == nil:
		d.report(ReplyHostUnreachable, Possible, admin, evidence,
			"Message %s asked for an acknowledgment at %s. In %s none came, and %s may be unable to resolve that short name.",
			m.ID, m.Admin, show.Duration(wait), m.Dst.Addr())
	case d.answered[admin] != nil || tcpHost(m.Admin) == m.Src.Addr(): // Any other admin queue may lie outside the capture.
		d.report(ArrivalUnconfirmed, Likely, m.Queue, evidence,
			"Message %s to %s was %s, but in %s the ack_reach_queue that it asked for did not come.", m.ID, m.Queue, fate.Kind, show.Duration(wait))
	}
	if host := osHost(m.Response); len(host) > maxNetBIOSName && !strings.Contains(host, ".") && host != osHost(m.Queue) && d.answered[host] == nil {
		d.report(ReplyHostUnreachable, Possible, host, evidence,
			"Message %s asks for replies at %s, whose host name has over %d characters. In %s none came.", m.ID, m.Response, maxNetBIOSName, show.Duration(wait))
	}
}

// osHost returns the host of a DIRECT=OS: format name in lower case, and "" for any other name.
func osHost(name string) string {
	const prefix = "DIRECT=OS:"
	if len(name) < len(prefix) || !strings.EqualFold(name[:len(prefix)], prefix) {
		return ""
	}
	host, _, _ := strings.Cut(name[len(prefix):], `\`)
	return strings.ToLower(host)
}

func tcpHost(name string) netip.Addr {
	parsed, _ := packet.ParseFormatName(name)
	address, _ := netip.ParseAddr(parsed.Host)
	return address
}
