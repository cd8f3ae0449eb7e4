package diagnose

import (
	"bytes"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/stream"
	"github.com/msmq/msmq/sniff/track"
	"github.com/msmq/msmq/wire"
)

// identity is where one ClientGuid came from.
type identity struct{ homes []*home }

// home is an address of an identity, with the first and the last frame that came from it.
type home struct {
	address     netip.Addr
	first, last moment
}

// moment is a capture.Stamp in half the room.
type moment struct{ frame, nanoseconds int64 }

func momentOf(r *sniff.Record) moment { return moment{r.Frame, r.Time.UnixNano()} }

// server is who answered at one address and port.
type server struct {
	ids                  []wire.GUID
	frames               []int64
	returned             bool // an id came back after another
	latest               wire.GUID
	plain, transactional bool
}

func (i *identity) home(address netip.Addr) *home {
	if i != nil {
		for _, h := range i.homes {
			if h.address == address {
				return h
			}
		}
	}
	return nil
}

func (d *Doctor) handshake(r *sniff.Record, s *track.Session) {
	e := &r.Packet.Establish
	state := d.sessions[s]
	switch {
	case e.Refused || r.Packet.Parameters.Refused:
		d.refused(r, s, state.asked)
	case r.Type != sniff.Establish:
	case !s.FromStart(r.From) && s.Server().Port() != packet.Port: // Which end is the client is only a guess.
	case r.From == stream.Client:
		state.asked = e.ServerGUID
		if id := entry(d.identities, e.ClientGUID); id.home(r.Src.Addr()) == nil && len(id.homes) < maxFrames && !e.ClientGUID.IsZero() {
			id.homes = append(id.homes, &home{r.Src.Addr(), momentOf(r), momentOf(r)})
		}
		d.heardFrom(e.ClientGUID, r)
	case !e.ServerGUID.IsZero():
		at := entry(d.servers, r.Src)
		if slices.Contains(at.ids, e.ServerGUID) {
			at.returned = at.returned || at.latest != e.ServerGUID
		} else if len(at.ids) < maxFrames {
			at.ids, at.frames = append(at.ids, e.ServerGUID), append(at.frames, r.Frame)
		}
		at.latest = e.ServerGUID
	}
}

func (d *Doctor) heardFrom(id wire.GUID, r *sniff.Record) {
	if h := d.identities[id].home(r.Src.Addr()); h != nil {
		h.last = momentOf(r)
	}
}

func (d *Doctor) refused(r *sniff.Record, s *track.Session, asked wire.GUID) {
	why := "The client asked for no other queue manager, so the cause is a limit or a rule of the server."
	if answered := s.IDs[stream.Server]; !asked.IsZero() && asked != answered {
		why = fmt.Sprintf("The client asked for queue manager %s.", asked)
	} else if !asked.IsZero() {
		why = "The client asked for that id. If the server merely echoed it, the host has a new one; if not, a limit or a rule of the server is the cause."
	}
	d.report(SessionRefused, Certain, r.Dst.Addr().String()+" > "+r.Src.String(), frames(r.Stamp),
		"%s, answering as %s, refused %s (%s). %s", r.Src, s.IDs[stream.Server], r.Dst.Addr(), s.IDs[stream.Client], why)
}

// moved reports a finding, and true, if a queue manager had left an address for another when the receiver turned to it.
func (d *Doctor) moved(id wire.GUID, old, receiver netip.Addr, at capture.Stamp, evidence []int64) bool {
	before := d.identities[id].home(old)
	if before == nil {
		return false
	}
	for _, now := range d.identities[id].homes {
		if now.first.frame > before.last.frame && now.first.frame < at.Frame {
			d.report(SenderAddressChanged, Likely, id.String(), append([]int64{before.first.frame, now.first.frame}, evidence...),
				"Queue manager %s moved from %s to %s, but %s still turns to %s.", id, old, now.address, receiver, old)
			return true
		}
	}
	return false
}

func (d *Doctor) sharedIdentities() {
	for _, id := range slices.SortedFunc(maps.Keys(d.identities), func(a, b wire.GUID) int { return bytes.Compare(a[:], b[:]) }) {
		homes := d.identities[id].homes
		if len(homes) < 2 {
			continue
		}
		certainty, when := Possible, "one after the other"
		var addresses []string
		var evidence []int64
		for i, h := range homes {
			addresses, evidence = append(addresses, h.address.String()), append(evidence, h.first.frame)
			if i > 0 && h.address.Is4() == homes[i-1].address.Is4() && h.first.nanoseconds <= homes[i-1].last.nanoseconds {
				certainty, when = Likely, "at the same time"
			}
		}
		d.report(DuplicateQMID, certainty, id.String(), evidence, "%s open sessions as %s, %s.", strings.Join(addresses, " and "), id, when)
	}
}

func (d *Doctor) sharedAddresses() {
	for _, address := range slices.SortedFunc(maps.Keys(d.servers), netip.AddrPort.Compare) {
		at := d.servers[address]
		if len(at.ids) < 2 || at.plain && !at.transactional { // Balancing plain messages does no harm.
			continue
		}
		certainty := Possible
		if at.transactional && (at.returned || len(at.ids) > 2) {
			certainty = Certain
		} else if at.transactional {
			certainty = Likely
		}
		d.report(LoadBalanced, certainty, address.String(), at.frames,
			"%s answered as %d queue managers, first %s and then %s.", address, len(at.ids), at.ids[0], at.ids[1])
	}
}
