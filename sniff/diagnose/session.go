package diagnose

import (
	"cmp"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/stream"
	"github.com/msmq/msmq/sniff/track"
	"github.com/msmq/msmq/wire"
)

const (
	// idleTime is the shortest pause after which firewalls forget a connection.
	idleTime = time.Minute
	// normalIdleClose is a little under the five minutes after which a queue manager closes a session itself.
	normalIdleClose = 285 * time.Second
	// The range of AckTimeout (MS-MQQB 2.2.2.1).
	shortestAckTimeout, longestAckTimeout = 20 * time.Second, 120 * time.Second
	// timerSlack allows for the time between a sender's timer and its frames.
	timerSlack = time.Second
	// promptly is the time within which a close is taken for the answer to a packet.
	promptly = 5 * time.Second
)

// watch is what the doctor notes of an open session.
type watch struct {
	syns  attempts
	asked wire.GUID // the ServerGuid of the request

	post post

	packet capture.Stamp // the latest
	heard  [2]time.Time  // the latest packet from each side
	// The first packet after a pause, until the peer answers.
	woke        capture.Stamp
	waker       stream.Side
	idle        time.Duration
	retransmits attempts
}

func (d *Doctor) watchOf(s *track.Session) *watch {
	w := d.sessions[s]
	if w == nil {
		w = &watch{}
		d.sessions[s] = w
	}
	return w
}

func (d *Doctor) notePause(r *sniff.Record, s *track.Session) {
	w := d.watchOf(s)
	if r.Event == stream.Retransmit && r.From == w.waker && w.woke.Frame != 0 {
		w.retransmits.add(r.Stamp)
	}
	if r.Packet == nil && r.HTTP == nil {
		return
	}
	if idle := r.Time.Sub(w.packet.Time); idle >= idleTime && w.packet.Frame != 0 {
		w.woke, w.waker, w.idle, w.retransmits = r.Stamp, r.From, idle, attempts{}
	} else if r.From != w.waker {
		w.woke = capture.Stamp{}
	}
	w.packet = r.Stamp
}

func (d *Doctor) ended(s *track.Session) {
	w := d.sessions[s]
	delete(d.sessions, s)
	if !s.Established() {
		d.neverEstablished(s, &w.syns)
		return
	}
	if d.droppedWhileIdle(s, w) || d.closedOnMiscount(s) {
		return
	}
	for side := range stream.Side(2) {
		d.leftWaiting(s, side)
	}
}

func hosts(s *track.Session, from stream.Side) string {
	return s.Ends[from].Addr().String() + " > " + s.Ends[from.Other()].Addr().String()
}

func (d *Doctor) droppedWhileIdle(s *track.Session, w *watch) bool {
	reset := s.Close != nil && s.Close.Reset
	idle := s.End.Time.Sub(w.packet.Time)
	switch subject := hosts(s, stream.Client); {
	case s.LastGap >= cmp.Or(w.woke.Frame, w.packet.Frame):
		return false
	case w.woke.Frame != 0 && w.retransmits.count >= 2:
		d.report(IdleSessionDropped, Likely, subject, append(frames(w.woke), w.retransmits.frames...),
			"After %s of silence, %s sent again and got no answer to %s.", show.Duration(w.idle), s.Ends[w.waker], show.Count(w.retransmits.count, "retransmission"))
	case w.woke.Frame != 0 && reset && s.Close.By != w.waker && s.End.Time.Sub(w.woke.Time) < promptly:
		d.report(IdleSessionDropped, Likely, subject, frames(w.woke, s.End),
			"After %s of silence, %s sent again and was answered by RST.", show.Duration(w.idle), s.Ends[w.waker])
	case reset && idle >= idleTime && idle < normalIdleClose && !waiting(s):
		d.report(IdleSessionDropped, Possible, subject, frames(w.packet, s.End),
			"After %s of silence, an RST in the name of %s ended the session.", show.Duration(idle), s.Ends[s.Close.By])
	default:
		return false
	}
	return true
}

func waiting(s *track.Session) bool {
	_, _, client := s.Waiting(stream.Client)
	_, _, server := s.Waiting(stream.Server)
	return client || server
}

func (d *Doctor) closedOnMiscount(s *track.Session) bool {
	m := s.Miscount
	if m == nil || s.Close == nil || s.LastGap != 0 || s.Close.Time.Sub(m.Time) > promptly {
		return false
	}
	d.report(CountsDisagree, Certain, s.Ends[m.By].Addr().String(), frames(m.Stamp, s.End),
		"%s gave %s as %d where the capture counts %d, and %s closed the session.", s.Ends[m.By], m.Field, m.Claimed, m.Counted, s.Ends[s.Close.By])
	return true
}

func (d *Doctor) acknowledged(s *track.Session, t track.Transmission, at capture.Stamp) {
	if wait := at.Time.Sub(t.Time); wait > cmp.Or(s.AckTimeout, longestAckTimeout) && s.LastGap < t.Frame {
		d.report(AckTimeout, Certain, hosts(s, t.From), frames(t.Stamp, at),
			"%s took %s to acknowledge a message.", s.Ends[t.From.Other()], show.Duration(wait))
	}
}

// leftWaiting looks at the messages of one side that a session's end left unanswered.
func (d *Doctor) leftWaiting(s *track.Session, from stream.Side) {
	sender, receiver := s.Ends[from], s.Ends[from.Other()]
	way := entry(d.routes, route{sender.Addr(), receiver.Addr()})
	if s.Secured(from) > 0 {
		way.fruitless = nil
	}
	oldest, acknowledged, ok := s.Waiting(from)
	if !ok || !s.Seen(from.Other()) || s.LastGap >= oldest.Frame {
		return
	}
	// Not up to the capture's end: a sender would have closed by then, so the close is what the capture lacks.
	wait, limit := s.Last.Time.Sub(oldest.Time), cmp.Or(s.AckTimeout, longestAckTimeout)
	gaveUp := s.Close != nil && s.Close.By == from
	if gaveUp {
		limit = cmp.Or(s.AckTimeout, shortestAckTimeout) - timerSlack
	}
	lacking, window, then := "an acknowledgment", "", "and the capture shows none"
	if acknowledged {
		lacking = "word that its message was stored"
	} else if s.WindowFull(from) {
		window = " with a full window"
	}
	if gaveUp {
		then = "then closed the session"
	}
	switch {
	case acknowledged && oldest.Message != nil && oldest.Message.Has(track.Ordered):
	case wait >= limit && (gaveUp || !acknowledged):
		d.report(AckTimeout, Likely, hosts(s, from), frames(oldest.Stamp, s.Last),
			"%s waited %s%s for %s from %s, %s.", sender, show.Duration(wait), window, lacking, receiver, then)
	case oldest.Message == nil || oldest.Message.Class != packet.ClassNormal: // A sender may leave once it has its answer.
	case s.Close != nil && !gaveUp && s.Secured(from) == 0:
		way.fruitless = cmp.Or(way.fruitless, &attempts{})
		way.fruitless.add(oldest.Stamp)
		way.fruitless.frames = addFrames(way.fruitless.frames, s.End.Frame)
		if n := way.fruitless.count; n >= 2 {
			certainty := Likely
			if n == 2 {
				certainty = Possible
			}
			d.report(ReceiverFull, certainty, hosts(s, from), way.fruitless.frames,
				"In %d sessions in a row, %s took a message from %s and closed, with no NACK.", n, receiver.Addr(), sender.Addr())
		}
	}
}
