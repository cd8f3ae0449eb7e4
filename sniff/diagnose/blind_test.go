package diagnose

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestGapsTakeBoundedRoomAndNoneIsForgotten(t *testing.T) {
	host := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}) }
	const gaps = maxAllBlindSpots + 1000
	for _, hosts := range []int{1, 1000, maxRemembered + 1000} {
		d := New()
		for n := range gaps {
			d.blindFrom(host(n%hosts), int64(n+1), time.Time{})
		}
		kept := len(d.otherSpots.spots)
		for _, b := range d.blind {
			kept += len(b.spots)
		}
		require.LessOrEqual(t, kept, maxAllBlindSpots)
		for n := range gaps {
			if !d.blindTo(host(n%hosts), int64(n+1), int64(n+1)) {
				t.Fatalf("with %d hosts, the gap at frame %d is forgotten", hosts, n+1)
			}
		}
	}
}
