package capture

import (
	"slices"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/ip4defrag"
	"github.com/gopacket/gopacket/ip6defrag"
	"github.com/gopacket/gopacket/layers"
)

const (
	maxFragmentBytes = 4 << 20
	fragmentOverhead = 256
	fragmentLifetime = 30 * time.Second
)

// fragments joins IP fragments. It forgets those that never complete, which then show as gaps.
type fragments struct {
	v4   *ip4defrag.IPv4Defragmenter
	v6   *ip6defrag.IPv6Defragmenter
	held int
	last time.Time
}

func (f *fragments) makeRoom(size int, now time.Time) {
	if f.v4 == nil || f.held > maxFragmentBytes || now.Sub(f.last) > fragmentLifetime {
		*f = fragments{v4: ip4defrag.NewIPv4Defragmenter(), v6: ip6defrag.NewIPv6Defragmenter()}
	}
	f.held += size + fragmentOverhead
	f.last = now
}

// joined gives back the room of a whole packet, which came in at least one fragment for every 1,500 bytes.
func (f *fragments) joined(protocol layers.IPProtocol, payload []byte) (gopacket.LayerType, []byte) {
	f.held = max(0, f.held-len(payload)-fragmentOverhead*max(2, len(payload)/1500))
	return protocol.LayerType(), payload
}

func (f *fragments) add4(ip *layers.IPv4, now time.Time) (gopacket.LayerType, []byte) {
	f.makeRoom(len(ip.Payload), now)
	kept := *ip
	kept.Payload = slices.Clone(ip.Payload)
	whole, err := f.v4.DefragIPv4WithTimestamp(&kept, now)
	if whole == nil || err != nil {
		return gopacket.LayerTypeZero, nil
	}
	return f.joined(whole.Protocol, whole.Payload)
}

func (f *fragments) add6(ip *layers.IPv6, fragment *layers.IPv6Fragment, now time.Time) (gopacket.LayerType, []byte) {
	f.makeRoom(len(fragment.Payload), now)
	keptIP, kept := *ip, *fragment
	kept.Payload = slices.Clone(fragment.Payload)
	whole := f.v6.DefragIPv6(&keptIP, &kept)
	if whole == nil {
		return gopacket.LayerTypeZero, nil
	}
	return f.joined(whole.NextHeader, whole.Payload)
}
