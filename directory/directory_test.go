package directory_test

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

const (
	sample = "testdata/directory.ini"
	zeros  = "00000000-0000-0000-0000-0000000000"
)

func name(t *testing.T, text string) packet.FormatName {
	name, err := packet.ParseFormatName(text)
	require.NoError(t, err)
	return name
}

func locate(t *testing.T, d *directory.Directory, query directory.Query) (pages [][]directory.Queue, _ error) {
	for page, err := range d.Locate(t.Context(), query, nil) {
		if err != nil {
			return pages, err
		}
		pages = append(pages, page)
	}
	return pages, nil
}

func TestRestrictions(t *testing.T) {
	d := directory.New(directory.NewFile(sample))
	for where, want := range map[string]string{
		"label=ORDERS": "13", "label != orders": "2", "label=ord*": "", "label=büro; #2 = billing": "2",
		"quota<2048": "2", "quota<=2048": "12", "quota>2048": "3", "quota>=2048": "13", "quota=none": "3",
		"created>2026-01-31": "2", "created>=2026-01-31": "12", "Transactional=no": "23", "privacy<required": "123",
		"type=" + zeros + "0f": "2", "instance>" + zeros + "a1": "23", "label=orders&journal-quota=0&path<b": "1",
	} {
		var query directory.Query
		for text := range strings.SplitSeq(where, "&") {
			r, err := directory.ParseRestriction(text)
			require.NoError(t, err)
			query.Where = append(query.Where, r)
		}
		pages, err := locate(t, d, query)
		require.NoError(t, err)
		got := ""
		for _, page := range pages {
			for _, q := range page {
				got += q.Instance.String()[35:]
			}
		}
		assert.Equal(t, want, got, where)
	}
	for _, bad := range []string{"label", "colour=red", "quota=1k", "label!x", "label<>x", "created>31/01/2026", "type=7"} {
		_, err := directory.ParseRestriction(bad)
		assert.ErrorIs(t, err, directory.ErrInvalid, bad)
	}
}

func TestColumnsOrderAndPages(t *testing.T) {
	pages, err := locate(t, directory.New(directory.NewFile(sample)), directory.Query{
		Columns: []directory.Property{directory.Path}, PageSize: 2,
		Sort: []directory.SortKey{{Property: directory.Label, Descending: true}, {Property: directory.Quota, Descending: true}},
	})
	require.NoError(t, err)
	assert.Equal(t, [][]directory.Queue{{{Path: `host3\audit`}, {Path: `app01\orders`}}, {{Path: `app01\Rechnungen für Köln`}}}, pages)
}

func TestNoDirectoryIsNeverAnEmptyResult(t *testing.T) {
	_, err := locate(t, nil, directory.Query{})
	assert.ErrorIs(t, err, directory.ErrNoDirectory)
	_, err = locate(t, directory.New(directory.NewFile("testdata/missing")), directory.Query{})
	assert.ErrorIs(t, err, directory.ErrOffline)
}

func TestListsNestAndLoop(t *testing.T) {
	d := directory.New(directory.NewFile(sample))
	queues, err := d.Expand(t.Context(), []packet.FormatName{name(t, "DL="+zeros+"d1@example.com")})
	require.NoError(t, err)
	assert.Equal(t, "[PUBLIC="+zeros+`a1 DIRECT=OS:host4\private$\log]`, fmt.Sprint(queues))
	_, err = d.Expand(t.Context(), []packet.FormatName{queues[0], name(t, "DL="+zeros+"d9")})
	assert.ErrorIs(t, err, directory.ErrNotFound)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	data, err := os.ReadFile(sample)
	require.NoError(t, err)
	text := string(data)
	want, err := directory.ParseFile(strings.NewReader(text))
	require.NoError(t, err)
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(text, "\n", " \r\n\r\n"), "\xff\xfe" + string(wire.EncodeUTF16(text)),
		strings.NewReplacer("[queue ", "[ Queue\t", "id = ", "\tID=").Replace(text),
		strings.NewReplacer("]\n", "] ; note\n", "true\n", "true  # note\n", "\"\n", "\" # note\n", "01T09", "01 09").Replace(text),
	} {
		got, err := directory.ParseFile(strings.NewReader(saved))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	id := "id = " + zeros + "a1\n"
	for bad, cause := range map[string]string{
		"[queue h\\q]\n":                                 "line 1: this queue needs a line id",
		"[queue h\\q]\n" + id + "label = \xfc":           "line 3: this is not UTF-8",
		"[queue h\\q]\n" + id + "lable = x":              `line 3: "lable" is not a property`,
		"[queue h\\q]\n" + id + "[queue h\\r]\n" + id:    "is on line 1 too",
		"[queue h\\private$\\q]\n" + id:                  "public queue",
		"[host h]\naddress = h:1801":                     "line 2",
		"[host h]\naddress = a\naddress = b":             "line 3: address is given twice",
		"[queue h\\q]\n" + id + "label = No # 5":         "line 3: put the label in double quotes",
		"[queues]":                                       "host, queue or list",
		"[list l]\n" + id + "member = DIRECT=OS:nowhere": "line 3",
		id: "line 1",
	} {
		_, err := directory.ParseFile(strings.NewReader(bad))
		assert.ErrorContains(t, err, cause)
	}
}

// server is a source that can go offline. It has every queue, until it is emptied.
type server struct {
	directory.Source
	offline, empty atomic.Bool
	asked          atomic.Int32
}

func (s *server) answer() error {
	s.asked.Add(1)
	time.Sleep(time.Second)
	if s.offline.Load() {
		return directory.ErrOffline
	} else if s.empty.Load() {
		return directory.ErrNotFound
	}
	return nil
}

func (s *server) Find(_ context.Context, name packet.FormatName) (directory.Place, error) {
	return directory.Place{Name: name, Host: "app01"}, s.answer()
}

func (s *server) Certificates(context.Context, wire.SID) ([][]byte, error) {
	return [][]byte{{1}}, s.answer()
}

func (*server) Rest() error { return nil }

func (*server) Search(context.Context, []directory.Restriction) iter.Seq2[directory.Queue, error] {
	return func(yield func(directory.Queue, error) bool) {
		for n := 0; n < 100_000 && yield(directory.Queue{Path: fmt.Sprintf(`host\%0100d`, n), Instance: wire.NewGUID()}, nil); {
			n++
		}
	}
}

func TestTheCacheCarriesAnOutageAndARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, file, ctx := new(server), filepath.Join(t.TempDir(), "cache"), t.Context()
		known, other, user := name(t, "PUBLIC="+zeros+"a1"), name(t, "PUBLIC="+zeros+"a2"), wire.SID{1, 0, 0, 0, 0, 0, 0, 5}
		d := directory.New(directory.NewCache(s, file))
		for range 10 {
			go d.Find(ctx, known) //nolint:errcheck // the next call has the same answer
		}
		want, err := d.Find(ctx, known)
		require.NoError(t, err)
		assert.EqualValues(t, 1, s.asked.Load())
		_, err = d.UserCertificates(ctx, user)
		require.NoError(t, err)
		require.NoError(t, d.Rest())

		s.offline.Store(true)
		time.Sleep(time.Hour)
		d = directory.New(directory.NewCache(s, file))
		got, err := d.Find(ctx, known)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		certificates, _ := d.UserCertificates(ctx, user)
		assert.Len(t, certificates, 1)
		_, err = d.Find(ctx, other)
		assert.ErrorIs(t, err, directory.ErrOffline)
		assert.EqualValues(t, 3, s.asked.Load(), "one question finds the outage for all")

		time.Sleep(24 * time.Hour)
		_, err = d.UserCertificates(ctx, user)
		assert.ErrorIs(t, err, directory.ErrOffline, "a certificate may have been revoked")
		_, err = d.Find(ctx, known)
		assert.NoError(t, err)

		s.offline.Store(false)
		s.empty.Store(true)
		time.Sleep(time.Minute)
		_, err = d.Find(ctx, known)
		assert.ErrorIs(t, err, directory.ErrNotFound)
		require.NoError(t, d.Rest())
	})
}

func TestLocateHoldsOnePage(t *testing.T) {
	var heap []uint64
	for _, err := range directory.New(new(server)).Locate(t.Context(), directory.Query{PageSize: 1000}, nil) {
		require.NoError(t, err)
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		heap = append(heap, stats.HeapAlloc)
	}
	require.Len(t, heap, 100)
	assert.Less(t, heap[99], heap[0]+1<<20)
}
