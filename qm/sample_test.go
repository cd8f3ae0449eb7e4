package qm_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

// go test ./qm -run Sample -write-sample
var writeSample = flag.Bool("write-sample", false, "write "+newestSample+" again; never once that format is released")

// A sample holds the directory "data", its peer's directory "peer", and what "data" showed when it was written.
const (
	newestSample = "testdata/format-1.zip"
	contentsFile = "contents.json"
)

type contents struct {
	ID       wire.GUID
	Queues   []queue.Info
	Messages map[string][]queue.Stored
	Keyed    []packet.MessageID
}

func (h *host) contents() contents {
	c := contents{ID: h.ID(), Messages: map[string][]queue.Stored{}, Keyed: h.sendWithKey()}
	var err error
	c.Queues, err = h.Queues()
	require.NoError(h.w, err)
	for i, q := range c.Queues {
		c.Queues[i].Added, c.Queues[i].Removed, c.Queues[i].Oldest = 0, 0, q.Oldest.UTC() // the counts are not stored
		for name, count := range map[string]int{q.Name: q.Messages, q.Name + ";journal": q.JournalMessages} {
			if count > 0 {
				c.Messages[name], err = h.PeekStored(h.w.Context(), name, queue.Read{Max: count})
				require.NoError(h.w, err)
			}
			for j, m := range c.Messages[name] {
				c.Messages[name][j].Arrived = m.Arrived.UTC()
			}
		}
	}
	return c
}

func (h *host) sendWithKey() []packet.MessageID {
	ids, err := h.Submit(h.w.Context(), qm.Submission{Sends: []qm.Send{{Destination: `.\public`, Messages: plain("keyed", "twice"), Key: "key"}}})
	require.NoError(h.w, err)
	return ids
}

func TestTheSampleOfEachFormatVersionOpensWhole(t *testing.T) {
	if *writeSample {
		inWorld(t, makeSample)
	}
	samples, err := filepath.Glob("testdata/format-*.zip")
	require.NoError(t, err)
	require.Contains(t, samples, filepath.FromSlash(newestSample))
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) { inWorld(t, func(w *world) { checkSample(w, sample) }) })
	}
}

func checkSample(w *world, sample string) {
	archive, err := zip.OpenReader(sample)
	require.NoError(w, err)
	defer archive.Close()
	dir := w.TempDir()
	require.NoError(w, os.CopyFS(dir, archive))
	var want contents
	text, err := os.ReadFile(filepath.Join(dir, contentsFile))
	require.NoError(w, err)
	require.NoError(w, json.Unmarshal(text, &want))

	medium, err := store.OpenExistingDir(filepath.Join(dir, "data"))
	require.NoError(w, err)
	for prefix := range strings.SplitSeq("bchkpsw", "") {
		values, err := store.ReadValues(medium, prefix)
		require.NoError(w, err)
		assert.NotEmpty(w, values, "values of the kind %q", prefix)
	}
	require.NoError(w, medium.Close())

	checkSampleOfFeatures(w, filepath.Join(dir, "data"))

	a, b := w.host(1), w.host(2)
	b.kill()
	a.restore(filepath.Join(dir, "data"))
	require.Equal(w, want, a.contents())
	assert.Equal(w, 3, a.outgoing(b.name("inbox")).Messages)
	assert.Equal(w, queue.Paused, a.outgoing(b.name("inbox")).State)
	assert.Equal(w, 1, a.outgoing(b.name("ledger")).Unread)
	assert.Equal(w, 2, a.outgoing(b.name("ledger")).Unordered)

	// The peer is from before its messages were acknowledged, so it sends them all again.
	b.restore(filepath.Join(dir, "peer"))
	for _, name := range []string{"orders", "tx"} {
		require.NoError(w, b.PauseOutgoing(w.Context(), a.name(name), false))
	}
	require.NoError(w, a.PauseOutgoing(w.Context(), b.name("inbox"), false))
	w.pass(time.Minute)
	assert.Zero(w, b.outgoing(a.name("orders")).Messages+b.outgoing(a.name("tx")).Messages)
	assert.Equal(w, want, a.contents(), "the duplicate history and the incoming sequence hold")
	assert.Equal(w, []string{"urgent", "waiting", "express"}, bodies(b.peek("inbox")))
	assert.Equal(w, []string{"unread", "unordered 1", "unordered 2"}, bodies(b.take("ledger", 9)))
	assert.Equal(w, []packet.Class{packet.ClassAckReachQueue, packet.ClassAckReceive}, classes(b.peek("admin"))[:2])
	assert.Zero(w, a.outgoing(b.name("ledger")).Unread)

	assert.Greater(w, a.send("orders", plain("new")...)[0].Ordinal, want.Keyed[1].Ordinal)
	w.pass(2 * time.Hour)
	assert.Equal(w, []string{"expired", "expires"}, bodies(a.peek(queue.DeadLetter)), "the timer runs on")
}

func makeSample(w *world) {
	ctx, tx := w.Context(), queue.Options{Transactional: true}
	a := w.host(1).queues(`.\public`, "empty").create("tx", tx).create("temporary", queue.Options{Temporary: true})
	a.create("orders", queue.Options{Label: "Bestellungen 注文", Type: wire.GUID{1}, Quota: 1 << 20, Journal: true, JournalQuota: 1 << 19, RetryLimit: 1})
	b := w.host(2).queues("inbox", "admin").create("ledger", tx)
	require.NoError(w, a.UpdateQueue(ctx, queue.Rejected, queue.Options{Quota: 1 << 16}))
	pause := func(h *host, destination string, paused bool) {
		require.NoError(w, h.PauseOutgoing(ctx, destination, paused))
	}

	a.send(b.name("inbox"), message.Message{Body: []byte("journaled"), Journal: true})
	b.take("inbox", 1)
	a.send(b.name("nowhere"), transactional("refused")...)
	b.send(a.name("nowhere"), plain("rejected")...)
	a.send(b.name("ledger"), message.Message{Body: []byte("unread"), Delivery: message.Transactional, DeadLetter: true})
	a.send("orders", message.Message{Body: []byte("expired"), DeadLetter: true, TimeToBeReceived: time.Second})
	w.pass(3 * time.Second)

	a.kill()
	b.send(a.name("orders"), message.Message{Body: []byte("received"), Ack: packet.AckArrival | packet.AckReceive, AdminQueue: "admin"})
	b.send(a.name("orders"), plain("poison", "moved", "retried", "remote")...)
	b.send(a.name("tx"), message.Message{Body: []byte("first"), Delivery: message.Transactional, Journal: true}, transactional("last")[0])
	pause(b, a.name("orders"), true)
	pause(b, a.name("tx"), true)
	peer := b.disk.Kill()
	pause(b, a.name("orders"), false)
	pause(b, a.name("tx"), false)
	w.ports[b.options.Address].Close() // the acknowledgments that a owes stay queued
	a.start()
	w.pass(10 * time.Second)
	b.kill()

	a.take("orders", 1)
	a.lease("orders", 1).Release()
	a.lease("orders", 1).Release()
	require.NoError(w, a.lease("orders", 1).MoveTo(ctx, "orders;later"))
	a.lease("orders", 1).Release()
	makeSampleOfFeatures(w, a)
	require.NoError(w, a.Close()) // what follows is in the log after a checkpoint
	a.start()

	for level := range packet.MaxPriority + 1 {
		a.send(`.\public`, message.Message{Priority: message.PriorityOf(level), Label: fmt.Sprint("priority ", level)})
	}
	a.send(`.\public`, message.Message{
		Label: "every property", Body: bytes.Repeat([]byte("longer than a segment "), 4000), Extension: []byte{0, 1, 2}, BodyType: 4113,
		AppSpecific: 7, CorrelationID: packet.MessageID{Source: wire.GUID{2}, Ordinal: 3}, ResponseQueue: b.name("inbox"),
		SenderSID: "S-1-5-21-1-2-3-500", ConnectorType: wire.GUID{4}, Trace: true, ReportQueue: wire.GUID{5},
	})
	a.send(a.name("orders")+`,DIRECT=TCP:127.0.0.1\public`, texts(message.Express, "to several")...)
	a.send("orders", message.Message{Body: []byte("expires"), DeadLetter: true, TimeToBeReceived: time.Hour})
	a.send(b.name("inbox"), plain("waiting")[0], texts(message.Express, "express")[0], message.Message{Body: []byte("urgent"), Priority: message.PriorityOf(7)})
	pause(a, b.name("inbox"), true)
	a.send(b.name("ledger"), transactional("unordered 1", "unordered 2")...)
	want := a.contents()
	for _, name := range []string{queue.Journal, queue.DeadLetter, queue.DeadXact, queue.Rejected, `private$\orders;journal`, `private$\orders;poison`, `private$\orders;later`, `private$\tx`} {
		require.NotEmpty(w, want.Messages[name], name)
	}
	a.create("temporary", queue.Options{Temporary: true}).send("temporary", plain("gone at the next start")...)

	dir := w.TempDir()
	for name, disk := range map[string]vfs.FS{"data": a.disk.Kill(), "peer": peer} {
		from, err := store.OpenDir(disk, "data")
		require.NoError(w, err)
		require.NoError(w, store.FillDir(ctx, filepath.Join(dir, name), func(to store.Medium) error { return store.Copy(from, to) }))
	}
	text, err := json.MarshalIndent(want, "", "\t")
	require.NoError(w, err)
	require.NoError(w, os.WriteFile(filepath.Join(dir, contentsFile), text, 0o600))
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	require.NoError(w, writer.AddFS(os.DirFS(dir)))
	require.NoError(w, writer.Close())
	require.NoError(w, os.WriteFile(newestSample, archive.Bytes(), 0o600))
}
