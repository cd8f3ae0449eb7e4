package qm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

// listing is a directory file that the hosts of a world share.
type listing struct {
	w    *world
	path string
}

func (w *world) listing() listing {
	l := listing{w, filepath.Join(w.TempDir(), directory.FileName)}
	l.write()
	return l
}

func (l listing) use(o *qm.Options) { o.Directory = directory.New(directory.NewFile(l.path)) }

func (l listing) write(sections ...string) {
	require.NoError(l.w, os.WriteFile(l.path+".new", []byte(strings.Join(sections, "\n")), 0o600))
	require.NoError(l.w, os.Rename(l.path+".new", l.path))
}

// public makes the host's public queue q, and returns its format name and its sections for a listing.
func (h *host) public(options queue.Options) (name, sections string) {
	info, err := h.create(`.\q`, options).Queue(`.\q`)
	require.NoError(h.w, err)
	n := h.options.Address.As4()[3]
	return info.FormatName, fmt.Sprintf("[host host%d]\nid = %s\n[queue host%[1]d\\q]\nid = %[3]s", n, h.ID(), info.Instance)
}

func TestNamesResolveAndStayOnTheWire(t *testing.T) {
	inWorld(t, func(w *world) {
		l, b := w.listing(), w.host(2).queues("p", `.\unlisted`)
		a, tap := w.sender(1, "alice")
		l.use(&a.options)
		a.crash()
		public, sections := b.public(queue.Options{})
		l.write(sections)
		private, err := b.Queue("p")
		require.NoError(w, err)
		var managers []wire.GUID
		tap.set(func(m *packet.UserMessage) { managers = append(managers, m.User.QueueManagerAddress) })

		for _, c := range [][3]string{
			{public, `.\q`, public}, {`HOST2\Q`, `.\q`, public}, {private.FormatName, "p", private.FormatName},
			{`host2\private$\p`, "p", `DIRECT=OS:host2\private$\p`}, {`host2\unlisted`, `.\unlisted`, `DIRECT=OS:host2\unlisted`},
		} {
			a.send(c[0], plain("x")...)
			assert.Equal(w, c[2], b.take(c[1], 1)[0].Destination)
		}
		id, own := b.ID(), a.ID()
		assert.Equal(w, []wire.GUID{id, id, id, {}, {}}, managers)
		assert.True(w, tap.saw("\x02\x00"+string(own[:])+string(id[:])), "ClientGuid and ServerGuid")
		_, err = a.Send(w.Context(), "PUBLIC="+wire.NewGUID().String(), plain("x")...)
		assert.ErrorIs(w, err, queue.ErrNotFound)
	})
}

func TestAWaitingMessageNeedsNoDirectoryAndFollowsItsHost(t *testing.T) {
	inWorld(t, func(w *world) {
		l := w.listing()
		a, b, stranger := w.host(1, l.use), w.host(2), w.host(3)
		public, sections := b.public(queue.Options{Transactional: true})
		l.write(strings.Replace(sections, "]\n", "]\naddress = host3\n", 1))
		a.send(public, transactional("1")...)
		w.pass(10 * time.Second)
		assert.Equal(w, 1, a.outgoing(public).Messages)
		assert.Empty(w, stranger.peek(queue.Rejected), "another queue manager at the address gets nothing")

		b.kill()
		l.write(sections)
		w.pass(time.Minute)
		require.NoError(w, os.Remove(l.path))
		a.crash()
		a.send(public, transactional("2")...)
		_, err := a.Send(w.Context(), `host2\second`, plain("x")...)
		assert.ErrorIs(w, err, directory.ErrOffline)
		b.start()
		w.pass(10 * time.Second)
		assert.Equal(w, []string{"1", "2"}, bodies(b.peek(`.\q`)))
	})
}

func TestAListGivesEachQueueOneCopy(t *testing.T) {
	inWorld(t, func(w *world) {
		l := w.listing()
		a, b, c := w.host(1, l.use), w.host(2), w.host(3).queues(`.\q`)
		own, _ := a.public(queue.Options{})
		_, sections := b.public(queue.Options{})
		outer, inner := wire.NewGUID().String(), wire.NewGUID().String()
		l.write(sections, "[list outer]", "id="+outer, `member=host2\q`, `member=.\q`, "member=DL="+inner,
			"[list inner]", "id="+inner, "member=DL="+outer, `member=DIRECT=OS:HOST2\q`, "member="+own, `member=host3\q`)
		ids, err := a.Confirm(w.Context(), "DL="+outer, qm.Queued, plain("x")...)
		require.NoError(w, err)
		for _, h := range []*host{a, b, c} {
			got := h.peek(`.\q`)
			require.Len(w, got, 1)
			assert.Equal(w, ids[0], got[0].ID)
			assert.Equal(w, []string{"DL=" + outer}, got[0].Destinations)
		}
	})
}

func TestRepliesGoWhereTheDirectorySays(t *testing.T) {
	inWorld(t, func(w *world) {
		l := w.listing()
		a, b, c := w.host(1), w.host(2, l.use).queues("p"), w.host(3)
		third, sections := c.public(queue.Options{})
		unlisted, _ := a.public(queue.Options{})
		l.write(sections)
		report, _ := packet.ParseFormatName(third)
		a.send(b.name("p"), message.Message{AdminQueue: third, Ack: packet.AckFullReceive}, message.Message{AdminQueue: unlisted, Ack: packet.AckFullReceive})
		w.pass(time.Second)
		b.take("p", 2)
		a.send(b.name("p"), message.Message{Trace: true, ReportQueue: report.GUID})
		w.pass(time.Second)
		assert.ElementsMatch(w, []packet.Class{packet.ClassAckReceive, packet.ClassReport}, classes(c.peek(`.\q`)))
		assert.Equal(w, []packet.Class{packet.ClassAckReceive}, classes(a.peek(`.\q`)))
	})
}

func TestAPrivateNameThatTheDirectoryDropsTakesTheWayBack(t *testing.T) {
	inWorld(t, func(w *world) {
		l := w.listing()
		a, b := w.host(1, l.use).queues("q"), w.host(2).queues("p", "admin")
		b.send(a.name("q"), withAcks(plain("so that a knows the address")[0]))
		l.write("[host host9]", "id = "+b.ID().String())
		a.send(b.formatName("p"), plain("waiting")...)
		w.pass(10 * time.Second)
		require.Empty(w, b.peek("p"), "nothing answers where the directory says")
		l.write()
		w.pass(time.Minute)
		assert.Equal(w, []string{"waiting"}, bodies(b.peek("p")))
	})
}
