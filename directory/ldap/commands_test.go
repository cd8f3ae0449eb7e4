package ldap_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/directory/ldap"
	"github.com/msmq/msmq/internal/cli"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

// member is a data directory that uses the domain.
type member struct {
	*domain
	dir string
}

func (d *domain) member(server, user string) member {
	m := member{d, filepath.Join(d.TempDir(), "data")}
	m.run(0, "directory", "set", server, "--user", user, "--password-file", filepath.Join(d.folder, "password"), "--ldap-ca", filepath.Join(d.folder, "ca.pem"))
	return m
}

// run returns standard output, or standard error after a failure.
func (m member) run(status int, args ...string) string {
	m.Helper()
	var out, errs bytes.Buffer
	ctx, cancel := context.WithTimeout(m.Context(), 20*time.Second)
	defer cancel()
	require.Equal(m, status, cli.Run(ctx, append([]string{"--dir", m.dir}, args...), strings.NewReader(""), &out, &errs), errs.String())
	require.NotContains(m, out.String()+errs.String(), string(m.settings.Password))
	if status != 0 {
		return errs.String()
	}
	return out.String()
}

func (m member) serve(address string) {
	done := make(chan int)
	go func() {
		done <- cli.Run(m.Context(), []string{"--dir", m.dir, "serve", "--listen", address}, nil, m.Output(), m.Output())
	}()
	m.Cleanup(func() { assert.Zero(m, <-done) })
	require.Eventually(m, func() bool {
		conn, err := net.Dial("tcp", address+":1801")
		return err == nil && conn.Close() == nil
	}, 20*time.Second, 10*time.Millisecond)
}

func (m member) take(name string) (got message.Message) {
	require.NoError(m, got.UnmarshalJSON([]byte(m.run(0, "recv", name, "--json"))))
	return got
}

// tamperer alters the messages on a connection.
type tamperer struct {
	net.Conn
	alter func(*packet.UserMessage)
}

func (c tamperer) Write(data []byte) (int, error) {
	for rest := bytes.Clone(data); len(rest) > 0; {
		var p packet.Packet
		size, err := packet.Length(rest)
		if err = errors.Join(err, p.Decode(rest, nil)); err != nil {
			return 0, err
		}
		if p.Kind == packet.KindUserMessage {
			c.alter(&p.Message)
		}
		out, _ := p.AppendBinary(nil) // if it fails, the message never arrives and the test says so
		if _, err := c.Conn.Write(out); err != nil {
			return 0, err
		}
		rest = rest[size:]
	}
	return len(data), nil
}

func TestASignedAndEncryptedMessageReachesAQueueFoundByLocate(t *testing.T) {
	d, random := newDomain(t), wire.NewGUID()
	address := fmt.Sprintf("127.38.%d.%d", random[0], random[1]%250+2)
	server, cut := d.relay()
	sender, receiver := d.member(server, d.user()), d.member(d.settings.Servers[0], d.settings.User)
	sender.run(0, "key", "make")
	receiver.run(0, "key", "make")
	sid := strings.Fields(sender.run(0, "directory", "register"))[2]
	assert.Contains(t, receiver.run(0, "directory", "join", address), "the exchange key")
	receiver.serve(address)
	receiver.run(0, "queue", "create", `.\orders`, "--label", d.tag, "--authenticate", "--privacy", "required", "--allow-sender", sid)
	receiver.run(0, "queue", "create", `.\second`, "--authenticate")

	var found directory.Queue
	require.NoError(t, json.Unmarshal([]byte(sender.run(0, "locate", "--label", d.tag, "--json")), &found))
	public := found.FormatName.String()
	assert.Equal(t, 1, strings.Count(receiver.run(0, "locate", "--label", d.tag), public), "our own is listed once")
	const text = "forty-eight bytes of text that must stay private"
	arrives := func(destination string, flags ...string) {
		t.Helper()
		sender.run(0, append([]string{"send", destination, text, "--sign", "--encrypt"}, flags...)...)
		got := receiver.take(`.\orders`)
		assert.Equal(t, []string{text, public, sid}, []string{string(got.Body), got.Destination, got.SenderSID})
		assert.True(t, got.Authenticated && got.Encrypted)
	}
	arrives(public, "--wait=queued")
	arrives(found.Path)

	var other queue.Info
	require.NoError(t, json.Unmarshal([]byte(receiver.run(0, "queue", "show", `.\second`, "--json")), &other))
	system, _ := wire.ParseSID("S-1-5-18")
	type M = packet.UserMessage
	for what, c := range map[string]struct {
		class packet.Class
		alter func(*M)
	}{
		"body":        {packet.ClassNackBadSignature, func(m *M) { m.Properties.MessageBody[0]++ }},
		"label":       {packet.ClassNackBadSignature, func(m *M) { m.Properties.Label[0]++ }},
		"signature":   {packet.ClassNackBadSignature, func(m *M) { m.Security.Signature[9]++ }},
		"destination": {packet.ClassNackBadSignature, func(m *M) { m.User.DestinationQueue.GUID = other.Instance }},
		"sender":      {packet.ClassNackBadSignature, func(m *M) { m.Security.SecurityID = system }},
		"session key": {packet.ClassNackBadEncryption, func(m *M) { m.Security.EncryptionKey[20]++ }},
		"padding":     {packet.ClassNackBadEncryption, func(m *M) { m.Properties.MessageBody[47] ^= 0x80 }},
	} {
		manager, err := qm.Open(sender.dir, qm.Options{
			Directory: ldap.InFolder(sender.dir),
			Dial: func(_ context.Context, _, to string) (net.Conn, error) {
				conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(to)))
				return tamperer{conn, c.alter}, err
			},
		})
		require.NoError(t, err)
		_, err = manager.Transfer(t.Context(), public, message.Message{Label: "l", Body: []byte(text), Sign: true, Encrypted: true})
		require.NoError(t, errors.Join(err, manager.Close()), what)
		assert.Equal(t, c.class, receiver.take(queue.Rejected).Class, what)
	}
	assert.Empty(t, receiver.run(0, "peek", `.\orders`, "--all")+receiver.run(0, "peek", `.\second`, "--all"))

	cut()
	assert.Contains(t, sender.run(1, "locate"), "the directory is offline")
	arrives(public)
	receiver.run(0, "queue", "delete", `.\orders`, "--yes")
	assert.Empty(t, receiver.run(0, "locate", "--label", d.tag))
}

func TestJoiningAndTakingOver(t *testing.T) {
	d := newDomain(t)
	id, manager := d.join()
	instance := d.add("CN=orders,"+manager, "mSMQQueue")
	d.add("CN=stray,"+manager, "mSMQQueue")

	late := d.member(d.settings.Servers[0], d.settings.User)
	late.run(0, "queue", "create", `.\q`)
	assert.Contains(t, late.run(1, "directory", "join", "l"+d.tag), "join with a new one")
	assert.Contains(t, late.run(1, "directory", "publish"), "msmq directory join")

	heir := d.member(d.settings.Servers[0], d.settings.User)
	assert.Contains(t, heir.run(1, "directory", "join", d.tag), "--take-over")
	assert.Contains(t, heir.run(0, "directory", "join", d.tag, "--take-over"), id.String())
	settings, err := ldap.ReadSettings(heir.dir)
	require.NoError(t, err)
	heir.run(0, "directory", "unset")
	assert.NoFileExists(t, filepath.Join(heir.dir, ldap.SettingsFile))
	heir.run(0, "queue", "create", `.\orders`)
	former := strings.Fields(heir.run(0, "locate", "--columns", "format_name"))[1]

	require.NoError(t, settings.Save(heir.dir))
	assert.Equal(t, "published 1 queue\n", heir.run(0, "directory", "publish"))
	for _, name := range []string{former, "PUBLIC=" + instance.String()} {
		heir.run(0, "send", name, "x")
		assert.Equal(t, "x", heir.run(0, "recv", `.\orders`))
	}
	assert.Equal(t, "published 1 queue; removed 1 queue\n", heir.run(0, "directory", "publish", "--prune"))
	left, err := d.source.Published(t.Context(), id)
	require.NoError(t, err)
	assert.Len(t, left, 1)
	info, err := os.Stat(filepath.Join(heir.dir, ldap.SettingsFile))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
}
