package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/wire"
)

// denial is a refusal on grounds of security. The zero value is none.
type denial struct {
	why    packet.Class
	answer packet.Class // what the sender is told, if not why
	cause  string       // for this host alone
}

func (d denial) denies() bool { return d.why != packet.ClassNormal }

// deny applies a queue's Access, and then the message's verdict (MS-MQQB 3.1.5.8.3). In that order, a
// sender who may not use the queue learns nothing about whether a body could be decrypted.
func deny(b *box, m *parcel) denial {
	if b == nil {
		return denial{}
	}
	if a := &b.Options.Access; a.Authenticate || a.Privacy != queue.PrivacyOptional || len(a.AllowFrom)+len(a.AllowSenders) > 0 {
		if d := denyAccess(a, m); d.denies() {
			return d
		}
	}
	switch v := m.verdict; {
	case v != nil && v.Refusal != packet.ClassNormal:
		return denial{v.Refusal, v.Answer(), v.Problem.Error()}
	case v == nil && !m.local() && m.Private():
		return denial{why: packet.ClassNackBadEncryption, cause: "its transport does not decrypt"}
	}
	return denial{}
}

func denyAccess(a *queue.Access, m *parcel) denial {
	reply := m.sponsor != nil
	if reply {
		if m = m.sponsor; m.local() {
			return denial{}
		}
	}
	var v security.Verdict
	if m.verdict != nil {
		v = *m.verdict
	}
	if reply || m.verdict == nil { // no check of the signature follows
		if v.Trusted, v.Problem = m.authenticated, nil; m.verdict == nil {
			v.SID = m.Security.SID() // which Inspect removes unless it is vouched for
		}
	}
	untrusted := "the message is not signed"
	if v.Problem != nil && !v.Trusted {
		untrusted = v.Problem.Error()
	}
	from := m.origin.Unmap().WithZone("")
	switch remote := !m.local(); {
	case remote && len(a.AllowFrom) > 0 && !slices.ContainsFunc(a.AllowFrom, func(n queue.Network) bool { return n.Contains(from) }):
		return denial{why: packet.ClassNackAccessDenied, cause: "the queue takes no messages from this address"}
	case m.looped && len(a.AllowFrom) > 0: // its address is ours, and its sponsor could be anyone
		return denial{why: packet.ClassNackAccessDenied, cause: "the queue limits addresses, and this host's own acknowledgment came by a name that is no --alias"}
	case a.Authenticate && !v.Trusted:
		return denial{why: packet.ClassNackBadSignature, cause: "the queue requires authentication, and " + untrusted}
	case remote && len(a.AllowSenders) > 0 && !v.Trusted:
		return denial{why: packet.ClassNackAccessDenied, cause: "the queue takes only listed senders, and " + untrusted}
	case remote && len(a.AllowSenders) > 0 && !listed(a.AllowSenders, &v):
		return denial{why: packet.ClassNackAccessDenied, cause: "the queue does not list the sender " + strings.TrimSpace(v.Name+" "+v.SID.String())}
	case a.Privacy == queue.PrivacyRequired && !m.Private():
		return denial{why: packet.ClassNackBadEncryption, cause: "the queue requires privacy, and the message is not encrypted"}
	case a.Privacy == queue.PrivacyNone && m.Private() && !reply:
		return denial{why: packet.ClassNackBadEncryption, cause: "the queue takes no encrypted messages"}
	}
	return denial{}
}

func listed(senders []string, v *security.Verdict) bool {
	sid := v.SID.String()
	return slices.ContainsFunc(senders, func(s string) bool { return strings.EqualFold(s, v.Name) || s == sid })
}

// checkUndecided leaves a message with its sender while only a directory's silence stands against it.
func checkUndecided(m *parcel, d denial) error {
	if v := m.verdict; v != nil && v.Undecided && d.denies() && v.Refusal == packet.ClassNormal {
		return fmt.Errorf("message %s is left with its sender for now: %w", m.ID(), v.Problem)
	}
	return nil
}

// checkAccess returns a copy with each SID in its one spelling.
func checkAccess(a queue.Access) (queue.Access, error) {
	a = a.Clone()
	switch {
	case a.Privacy > queue.PrivacyNone:
		return a, invalid("the privacy %s is none of optional, required and none", a.Privacy)
	case max(len(a.AllowFrom), len(a.AllowSenders)) > queue.MaxAllowed:
		return a, invalid("a queue lists at most %d networks and as many senders", queue.MaxAllowed)
	case slices.ContainsFunc(a.AllowFrom, func(n queue.Network) bool { return !n.IsValid() }):
		return a, invalid("an allowed network is not valid")
	}
	for i, sender := range a.AllowSenders {
		if sid, err := wire.ParseSID(sender); err == nil {
			a.AllowSenders[i] = sid.String()
		} else if security.CheckName(sender) != nil {
			return a, invalid("the sender %.80q is neither a SID nor the name of a trusted certificate", sender)
		}
	}
	return a, nil
}
