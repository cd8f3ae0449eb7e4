package sim

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
)

const defaultSeeds = 300

var (
	firstSeed = flag.Uint64("sim.first", 1, "the first seed")
	seedCount = flag.Uint64("sim.seeds", defaultSeeds, "how many seeds to run")
	tracing   = flag.Bool("sim.trace", false, "print every step")
)

// skipIfShort spares the race detector the long runs, which have only one goroutine.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it runs hundreds of seeds")
	}
}

func TestSeeds(t *testing.T) {
	skipIfShort(t)
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // a seed keeps little, so collections come often
	var out io.Writer
	if *tracing {
		out = os.Stdout
	}
	began, seen, failures := time.Now(), map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		w := newWorld(seed)
		w.trace, w.seen = out, seen
		if broken := w.run(improvise); broken != nil {
			t.Errorf("%v\nreplay: go test ./fuzz/sim -run TestSeeds -v -sim.first %d -sim.seeds 1 -sim.trace", broken, seed)
			failures++
			require.Less(t, failures, 20, "too many seeds have failed to go on")
		}
	}
	var report strings.Builder
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		fmt.Fprintf(&report, "\n%10d %s", seen[name], name)
	}
	t.Logf("%d seeds in %v%s", *seedCount, time.Since(began).Round(time.Millisecond), &report)
	if *firstSeed == 1 && *seedCount >= defaultSeeds {
		for _, name := range situations() {
			assert.Positive(t, seen[name], "no seed came to: %s", name)
		}
	}
}

// situations are what the seeds must come to, or they prove less than they seem to.
func situations() []string {
	names := []string{
		"window of 1", "65,535 messages on a session", "crash during recovery", "crash during compaction",
		"crash during a commit", "crash during a failed sync", "send refused by a full disk",
		"receive and send in one transaction", "withdrawn", "pause or resume", "move", "poison",
	}
	for _, f := range allFaults {
		names = append(names, f.name)
	}
	for _, where := range []site{byProgram, rejectedByProgram, inJournal, inQueueJournal} {
		names = append(names, trace{where, packet.ClassNormal}.String())
	}
	for _, class := range []packet.Class{packet.ClassAckReachQueue, packet.ClassAckReceive} {
		names = append(names, trace{inAdmin, class}.String())
	}
	for _, class := range []packet.Class{
		packet.ClassNackBadDstQ, packet.ClassNackQExceedQuota, packet.ClassNackReachQueueTimeout,
		packet.ClassNackReceiveTimeout, packet.ClassNackReceiveRejected, packet.ClassNackQPurged,
	} {
		for _, where := range []site{inAdmin, inDestinationDead, inDeadXact} {
			names = append(names, trace{where, class}.String())
		}
	}
	return append(names, trace{inSourceDead, packet.ClassNackReachQueueTimeout}.String(), trace{inDeadXact, packet.ClassNackDeleted}.String(),
		trace{inRejected, packet.ClassNackNotTransactionalMsg}.String(), trace{inDeadXact, packet.ClassNackNotTransactionalQ}.String())
}

func TestASeedRepeatsExactly(t *testing.T) {
	for seed := range uint64(10) {
		var first, second strings.Builder
		for _, out := range []io.Writer{&first, &second} {
			w := newWorld(seed)
			w.trace = out
			require.Nil(t, w.run(improvise))
		}
		require.Contains(t, first.String(), "checksum")
		require.Equal(t, first.String(), second.String(), "seed %d", seed)
	}
}
