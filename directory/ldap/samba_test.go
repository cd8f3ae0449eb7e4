package ldap_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	goldap "github.com/go-ldap/ldap/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/directory/ldap"
	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

const base = "DC=msmq,DC=test"

// domain is the Samba server. Each test names its objects with a tag of its own.
type domain struct {
	*testing.T
	folder, tag string
	settings    ldap.Settings
	source      *ldap.Source
	admin       *goldap.Conn
}

func newDomain(t *testing.T) *domain {
	d := &domain{T: t, tag: "t" + strings.ToLower(rand.Text()[:10])}
	d.folder = testenv.NeedVariable(t, "MSMQ_TEST_SAMBA", "a folder in which testdata/samba.sh runs")
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(d.folder, name))
		require.NoError(t, err)
		return strings.TrimSpace(string(data))
	}
	d.settings = ldap.Settings{Servers: []string{read("url")}, User: "Administrator@msmq.test", Password: ldap.Password(read("password")), Authorities: read("ca.pem")}
	d.source = d.open(func(*ldap.Settings) {})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(d.settings.Authorities))
	var err error
	d.admin, err = goldap.DialURL(d.settings.Servers[0], goldap.DialWithTLSConfig(&tls.Config{RootCAs: roots}))
	require.NoError(t, err)
	t.Cleanup(func() { d.admin.Close() })
	require.NoError(t, d.admin.Bind(d.settings.User, string(d.settings.Password)))
	return d
}

func (d *domain) address() string { return strings.TrimPrefix(d.settings.Servers[0], "ldaps://") }

func (d *domain) open(change func(*ldap.Settings)) *ldap.Source {
	settings := d.settings
	change(&settings)
	source, err := ldap.New(settings)
	require.NoError(d, err)
	d.Cleanup(func() { _ = source.Rest() })
	return source
}

// add makes an object from attributes and values in turn, and returns its GUID.
func (d *domain) add(dn, class string, attributes ...string) wire.GUID {
	add := goldap.NewAddRequest(dn, nil)
	add.Attribute("objectClass", []string{class})
	for i := 0; i < len(attributes); i += 2 {
		add.Attribute(attributes[i], strings.Split(attributes[i+1], "|"))
	}
	require.NoError(d, d.admin.Add(add))
	found, err := d.admin.Search(&goldap.SearchRequest{BaseDN: dn, Filter: "(objectClass=*)", Attributes: []string{"objectGUID"}})
	require.NoError(d, err)
	return wire.GUID(found.Entries[0].GetRawAttributeValue("objectGUID"))
}

// user adds an ordinary account, and returns its name.
func (d *domain) user() string {
	d.add("CN=u"+d.tag+",CN=Users,"+base, "user", "sAMAccountName", "u"+d.tag, "userAccountControl", "512",
		"unicodePwd", string(wire.EncodeUTF16(`"`+string(d.settings.Password)+`"`)))
	return "u" + d.tag + "@msmq.test"
}

// join returns a new queue manager's GUID and the name of its object.
func (d *domain) join() (wire.GUID, string) {
	id, err := d.source.Join(d.Context(), d.tag+".msmq.test", wire.GUID{})
	require.NoError(d, err)
	return id, "CN=msmq,CN=" + d.tag + ",CN=Computers," + base
}

func (d *domain) locate(source *ldap.Source, where ...string) (queues []directory.Queue, _ error) {
	var query directory.Query
	for _, text := range where {
		r, err := directory.ParseRestriction(text)
		require.NoError(d, err)
		query.Where = append(query.Where, r)
	}
	for page, err := range directory.New(source).Locate(d.Context(), query, nil) {
		if err != nil {
			return nil, err
		}
		queues = append(queues, page...)
	}
	return queues, nil
}

// relay returns another address of the server, and a function that takes it away.
func (d *domain) relay() (url string, cut func()) {
	listener, err := net.Listen("tcp", d.address()+":0")
	require.NoError(d, err)
	go func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			defer in.Close()
			if out, err := net.Dial("tcp", d.address()+":636"); err == nil {
				defer out.Close()
				go io.Copy(in, out) //nolint:errcheck // it ends with the cut
				go io.Copy(out, in) //nolint:errcheck // likewise
			}
		}
	}()
	cut = func() { listener.Close() }
	d.Cleanup(cut)
	return "ldaps://" + listener.Addr().String(), cut
}

func TestPublishedQueuesAreFoundByEveryName(t *testing.T) {
	d, ctx := newDomain(t), t.Context()
	manager, _ := d.join()
	kind := wire.NewGUID()
	for i, name := range []string{"plain", "#a=b <c> (d*) ü", strings.Repeat("Long", 31)} {
		want := directory.Queue{
			Path: d.tag + `\` + name, Label: fmt.Sprintf(`%s *)(\ %d`, d.tag, i), Type: kind, Transactional: true,
			Journal: i == 1, Quota: int64(i) << 40, Authenticate: true, Privacy: "required",
		}
		var err error
		want.Instance, err = d.source.Publish(ctx, manager, want)
		require.NoError(t, err)
		got, err := d.locate(d.source, "label="+strings.ToUpper(want.Label), "type="+kind.String(), "transactional=true", "created>2020-01-01", "modified<"+time.Now().AddDate(0, 0, 3).Format(time.DateOnly))
		require.NoError(t, err)
		require.Len(t, got, 1)
		want.FormatName, want.Created, want.Modified = directory.PublicName(want.Instance), got[0].Created, got[0].Modified
		assert.Equal(t, want, got[0])

		path := packet.QueuePath{Kind: packet.PathPublic, Name: strings.ToUpper(name)}
		for _, asked := range []packet.FormatName{
			want.FormatName, directory.DirectName(packet.PathName{Host: d.tag, Path: path}), directory.DirectName(packet.PathName{Host: d.tag + ".MSMQ.test", Path: path}),
		} {
			place, err := d.source.Find(ctx, asked)
			require.NoError(t, err)
			assert.Equal(t, directory.Place{Name: want.FormatName, Manager: manager, Host: d.tag + ".msmq.test", Computer: d.tag, Queue: name}, place)
		}
		want.Label = ""
		same, err := d.source.Publish(ctx, manager, want)
		require.NoError(t, err)
		assert.Equal(t, want.Instance, same)
		got, _ = d.locate(d.source, "label=", "instance="+same.String())
		assert.Len(t, got, 1)
		require.NoError(t, d.source.Withdraw(ctx, manager, name))
		_, err = d.source.Find(ctx, want.FormatName)
		assert.ErrorIs(t, err, directory.ErrNotFound)
	}
	place, err := d.source.Find(ctx, packet.FormatName{Kind: packet.FormatPrivate, GUID: manager, Number: 9})
	require.NoError(t, err)
	assert.Equal(t, d.tag+".msmq.test", place.Host)
	_, err = d.source.Find(ctx, directory.DirectName(packet.PathName{Host: d.tag[:5] + "*", Path: packet.QueuePath{Kind: packet.PathPublic, Name: "q"}}))
	assert.ErrorIs(t, err, directory.ErrNotFound)
	_, err = d.source.Publish(ctx, wire.NewGUID(), directory.Queue{Path: `h\q`})
	assert.ErrorIs(t, err, directory.ErrNotJoined)
}

func TestGroupsNestAndLoop(t *testing.T) {
	d := newDomain(t)
	_, manager := d.join()
	dn := func(name string) string { return "CN=" + name + d.tag + ",CN=Users," + base }
	queue := d.add("CN=q,"+manager, "mSMQQueue")
	d.add(dn("alias"), "msMQ-Custom-Recipient", "msMQ-Recipient-FormatName", `DIRECT=OS:h\private$\q`)
	d.add(dn("inner"), "group", "member", "CN=q,"+manager+"|"+dn("alias"))
	outer := d.add(dn("outer"), "group", "member", "CN=q,"+manager+"|"+dn("inner"))
	change := func(member string) {
		add := goldap.NewModifyRequest(dn("inner"), nil)
		add.Add("member", []string{member})
		require.NoError(t, d.admin.Modify(add))
	}
	change(dn("outer"))
	list := []packet.FormatName{{Kind: packet.FormatDistributionList, GUID: outer}}
	queues, err := directory.New(d.source).Expand(t.Context(), list)
	require.NoError(t, err)
	assert.Equal(t, "[PUBLIC="+queue.String()+` DIRECT=OS:h\private$\q]`, fmt.Sprint(queues))
	change("CN=Guest,CN=Users," + base)
	_, err = directory.New(d.source).Expand(t.Context(), list)
	assert.ErrorContains(t, err, "CN=Guest")
}

func TestAUserSeesOnlyWhatItMayRead(t *testing.T) {
	d := newDomain(t)
	_, manager := d.join()
	// A protected security descriptor whose one entry gives BUILTIN\Administrators all rights.
	administrators, _ := wire.ParseSID("S-1-5-32-544")
	descriptor := "\x01\x00\x04\x90" + strings.Repeat("\x00", 12) + "\x14\x00\x00\x00" +
		"\x02\x00\x20\x00\x01\x00\x00\x00" + "\x00\x00\x18\x00\xff\x01\x0f\x00" + string(administrators)
	d.add("CN=open,"+manager, "mSMQQueue")
	d.add("CN=secret,"+manager, "mSMQQueue", "nTSecurityDescriptor", descriptor)
	user := d.user()
	for source, want := range map[*ldap.Source]int{d.source: 2, d.open(func(s *ldap.Settings) { s.User = user }): 1} {
		got, err := d.locate(source, "path>"+d.tag, "path<"+d.tag+"z", "journal=false")
		require.NoError(t, err)
		assert.Len(t, got, want)
	}
}

func TestCertificatesAddUpAndAStrangerHasNone(t *testing.T) {
	d := newDomain(t)
	user := d.user()
	var sid wire.SID
	for _, certificate := range []string{"first", "second", "first"} {
		var err error
		sid, err = d.source.Register(t.Context(), user, []byte(certificate))
		require.NoError(t, err)
	}
	got, err := d.source.Certificates(t.Context(), sid)
	require.NoError(t, err)
	assert.Equal(t, [][]byte{[]byte("second"), []byte("first")}, got)
	for _, text := range []string{"S-1-5", "S-1-5-18", "S-1-0xffffffffffff" + strings.Repeat("-4294967295", 15)} {
		stranger, err := wire.ParseSID(text)
		require.NoError(t, err)
		_, err = d.source.Certificates(t.Context(), stranger)
		assert.ErrorIs(t, err, directory.ErrNotFound, text)
	}
}

func TestWaysToConnect(t *testing.T) {
	d := newDomain(t)
	gone, cut := d.relay()
	cut()
	for cause, change := range map[string]func(*ldap.Settings){
		"":                func(s *ldap.Settings) { s.Servers = []string{gone, "ldap://" + d.address()} },
		"refused":         func(s *ldap.Settings) { s.Servers = []string{gone} },
		"or its password": func(s *ldap.Settings) { s.Password = "wrong" },
		"unknown auth":    func(s *ldap.Settings) { s.Authorities = "" },
		"x509":            func(s *ldap.Settings) { s.Authorities, s.Servers = "", []string{"ldap://" + d.address()} },
		"Strong Auth":     func(s *ldap.Settings) { s.NoTLS, s.Servers = true, []string{"ldap://" + d.address()} },
		"does not exist":  func(s *ldap.Settings) { s.Base = "OU=none," + base },
	} {
		if _, err := d.locate(d.open(change), "label="+d.tag); cause == "" {
			assert.NoError(t, err)
		} else if assert.ErrorIs(t, err, directory.ErrOffline, cause) {
			assert.ErrorContains(t, err, cause)
		}
	}
}

// MSMQ_TEST_QUEUES sets the number of queues. It comes last, because they slow the other searches.
func TestManyQueuesStream(t *testing.T) {
	d := newDomain(t)
	count, _ := strconv.Atoi(os.Getenv("MSMQ_TEST_QUEUES"))
	count = max(count, 1100)
	_, manager := d.join()
	var entries bytes.Buffer
	for n := range count {
		fmt.Fprintf(&entries, "dn: CN=q%d,%s\nobjectClass: mSMQQueue\nmSMQLabelEx: %s\n\n", n, manager, d.tag)
	}
	load := exec.Command(testenv.NeedProgram(t, "ldbadd"), "-H", filepath.Join(d.folder, "private", "sam.ldb"), "--configfile", filepath.Join(d.folder, "etc", "smb.conf"))
	load.Stdin = &entries
	output, err := load.CombinedOutput()
	require.NoError(t, err, "%s", output)

	found, heap := 0, []uint64{}
	query := directory.Query{Where: []directory.Restriction{{Property: directory.Label, Comparison: directory.Equal, Value: d.tag}}, PageSize: 500}
	for page, err := range directory.New(d.source).Locate(t.Context(), query, nil) {
		require.NoError(t, err)
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		found, heap = found+len(page), append(heap, stats.HeapAlloc)
		assert.Less(t, stats.HeapAlloc, heap[0]+1<<20)
	}
	t.Log("live heap at each page:", heap)
	assert.Equal(t, count, found)
}
