package diagnose

import (
	"errors"
	"time"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/track"
)

// What a packet shows that matters only if its message is not accepted.
const (
	markWeakHash uint8 = 1 << iota
	markSignedWCF
	markRolledBack // a higher sequence came before it
	markPostFailed // an HTTP answer made its sender try again
)

// sent examines a user message's packet.
func (d *Doctor) sent(r *sniff.Record, s *track.Session, m *track.Message) {
	p := r.Message()
	way := entry(d.routes, route{r.Src.Addr(), r.Dst.Addr()})
	if way.source = s.IDs[r.From]; way.message == 0 {
		way.message = r.Frame
	}
	d.heardFrom(s.IDs[r.From], r)
	if at := d.servers[r.Dst]; at != nil {
		at.transactional, at.plain = at.transactional || p.HasTransaction, at.plain || !p.HasTransaction
	}
	if host := osHost(m.Queue); host != "" {
		*entry(d.answered, host) = r.Stamp
	}
	d.checkExpiry(r, m)
	if r.HTTP != nil {
		d.watchOf(s).post.message = m
	}
	if m.Resends > 0 {
		return
	}
	if m.Reuses != nil {
		d.report(MessageIDReused, Certain, m.ID.Source.String(), frames(*m.Reuses, r.Stamp),
			"Two messages to %s with different content both have the id %s.", m.Queue, m.ID)
	}
	if p.HasTransaction {
		d.noteSequence(r, m)
	}
	if m.Class == packet.ClassNormal { // A NACK carries the body of a message that is examined itself.
		d.checkContent(r, m)
	}
}

func (d *Doctor) checkExpiry(r *sniff.Record, m *track.Message) {
	p := r.Message()
	limit := time.Duration(p.Base.TimeToReachQueue) * time.Second
	age := r.Time.Sub(time.Unix(int64(p.User.SentTime), 0))
	// SentTime is rounded down to a second.
	if p.Base.TimeToReachQueue != packet.Forever && age >= limit+time.Second {
		d.report(ExpiredOnArrival, Likely, m.Queue, frames(r.Stamp),
			"By the capture's clock, message %s to %s was %s old, and had %s to reach its queue.", m.ID, m.Queue, show.Duration(age), limit)
	}
}

func (d *Doctor) checkContent(r *sniff.Record, m *track.Message) {
	p := r.Message()
	content := sniff.ContentOf(p)
	if content.Err != nil && !errors.Is(content.Err, body.ErrLimit) {
		d.report(UnreadableBody, Likely, m.Queue, frames(r.Stamp), "In message %s to %s: %v.", m.ID, m.Queue, content.Err)
	}
	if !p.Signed() {
		return
	}
	switch p.Properties.HashAlgorithm {
	case packet.HashMD2, packet.HashMD4, packet.HashMD5, packet.HashSHA1:
		m.Marks |= markWeakHash
	}
	if content.Body.Format == body.WCF {
		m.Marks |= markSignedWCF
	}
}

// checkSignature blames a signature unless the message is known to have been accepted, or refused for another reason.
func (d *Doctor) checkSignature(m *track.Message) {
	fate := m.Fate()
	certainty, outcome := Possible, "Nothing shows that it reached its queue"
	if fate.Class == packet.ClassNackBadSignature {
		certainty, outcome = Likely, "It was refused for its signature"
	} else if fate.Kind >= track.Ordered {
		return
	}
	evidence := frames(m.Steps[0].Stamp, fate.Stamp)
	if m.Marks&markWeakHash != 0 {
		d.report(WeakSignatureHash, certainty, m.Queue, evidence, "Message %s to %s is signed with SHA-1 or an older hash. %s.", m.ID, m.Queue, outcome)
	}
	if m.Marks&markSignedWCF != 0 {
		d.report(WCFDefaultSecurity, certainty, m.Queue, evidence, "Message %s to %s has a WCF body and a signature. %s.", m.ID, m.Queue, outcome)
	}
}
