package packet_test

import (
	"encoding"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

func name(t *testing.T, text string) packet.FormatName {
	t.Helper()
	f, err := packet.ParseFormatName(text)
	require.NoError(t, err)
	return f
}

func TestFormatNamesKeepTheirSpellingAndShareAKey(t *testing.T) {
	const guid = windowsSender
	for text, key := range map[string]string{
		`DIRECT=TCP:192.0.2.7\private$\orders`:             "",
		`Direct=os:Host\PRIVATE$\Mes Aufträge/a.svc;Retry`: "",
		`DIRECT=OS:.\q;JOURNAL`:                            "",
		`DIRECT=OS:h\SYSTEM$;DEADXACT`:                     "",
		`DIRECT=OS:h\ΟΔΟΣ`:                                 `direct=os:h\οδοσ`,
		`DIRECT=OS:h\οδος`:                                 `direct=os:h\οδοσ`,
		`DIRECT=TCP:[2001:DB8:0::1]\q`:                     `direct=tcp:2001:db8::1\q`,
		`DIRECT=SPX:00000012.00a0234f7500\q`:               `direct=ipx:00000012.00a0234f7500\q`,
		`DIRECT=HTTP://h:80/MSMQ\private$\q`:               `direct=http://h/msmq/private$/q`,
		`DIRECT=HTTPS://[::1]:8443/msmq/q`:                 "",
		"PUBLIC=" + strings.ToUpper(guid) + ";JOURNAL":     "",
		"PRIVATE=" + guid + `\1F`:                          "private=" + guid + `\0000001f`,
		"DL=" + guid + "@example.com":                      "",
		"DL=" + guid:                                       "",
		"MACHINE=" + guid + ";DEADLETTER":                  "",
		"CONNECTOR=" + guid:                                "",
		"MULTICAST=234.1.1.1:8001":                         "",
	} {
		if key == "" {
			key = strings.ToLower(text)
		}
		f := name(t, " formatname:"+text+"\r\n")
		require.Equal(t, text, f.String())
		require.Equal(t, key, f.Key())
		require.Equal(t, key, name(t, key).Key())
		require.True(t, packet.IsFormatName(text))
	}
	require.False(t, packet.IsFormatName("a=b"))
}

func TestFormatNameFields(t *testing.T) {
	require.Equal(t, packet.FormatName{
		Kind: packet.FormatDirect, Protocol: packet.ProtocolHTTPS, Host: "::1", Port: 8443,
		Path: packet.QueuePath{Kind: packet.PathPrivate, Name: "Q", Subqueue: "journal"},
	}, name(t, "DIRECT=HTTPS://[::1]:8443/msmq/private$/Q;journal"))

	changed := name(t, `direct=os:h\PRIVATE$\q;Journal`)
	require.True(t, changed.Path.IsJournal())
	changed.Path.Subqueue = ""
	require.Equal(t, `DIRECT=OS:h\private$\q`, changed.String(), "the old spelling must not outlive a change")
}

func TestBadFormatNamesSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		`host\q`:                                   "must start with DIRECT=",
		`DIRECT=OS:h\q,`:                           "must start with DIRECT=",
		`DIRECT=UDP:h\q`:                           "TCP:, OS:",
		`DIRECT=OS:hprivate$q`:                     "a shell drops backslashes",
		`DIRECT=TCP:host\q`:                        "use OS:",
		`DIRECT=TCP:192.0.2.7:1801\q`:              "no port",
		`DIRECT=OS:\q`:                             "host name is empty",
		`DIRECT=OS:h\private$`:                     "queue name is missing",
		`DIRECT=OS:h\private$\`:                    "queue name is empty",
		`DIRECT=OS:h\q;`:                           "subqueue name is empty",
		`DIRECT=OS:h\a\b`:                          `cannot hold '\\'`,
		"DIRECT=OS:h\\a\x1bb":                      `"DIRECT=OS:h\a\x1bb": the queue name cannot hold '\x1b'`,
		"DIRECT=OS:h\\\xff":                        "not valid UTF-8",
		`DIRECT=OS:h\` + strings.Repeat("é", 125):  "125 characters, and the limit is 124",
		`DIRECT=OS:h\q;` + strings.Repeat("s", 33): "the limit is 32",
		"DIRECT=HTTP://h/q":                        "HTTP://host/msmq/",
		"DIRECT=HTTP://h:65536/msmq/q":             "1 to 65535",
		"DIRECT=HTTP://::1/msmq/q":                 "brackets",
		"DIRECT=HTTP://:80/msmq/q":                 "host name is empty",
		"PUBLIC=x":                                 "not a GUID",
		"PRIVATE=" + windowsSender + `\000000001`:  "1 to 8 hexadecimal",
		"DL=" + windowsSender + "@":                "domain name is empty",
		"MULTICAST=192.0.2.7:8001":                 "224.0.0.0",
	} {
		_, err := packet.ParseFormatNames(text)
		require.ErrorContains(t, err, want, text)
	}
	name(t, `DIRECT=OS:h\`+strings.Repeat("é", 124)+";"+strings.Repeat("s", 32))
}

func TestPathNames(t *testing.T) {
	for text, want := range map[string]string{
		"Orders": `.\private$\Orders`, `PRIVATE$\orders;journal`: `.\private$\orders;journal`, `.\q`: `.\q`,
		`Host\Private$\q`: `Host\private$\q`, "SYSTEM$;deadletter": `.\system$;deadletter`,
	} {
		path, err := packet.ParsePathName(text)
		require.NoError(t, err)
		require.Equal(t, want, path.String())
		require.Equal(t, strings.ToLower(want), path.Key())
		within, err := packet.ParseQueuePath(strings.ToUpper(path.Path.String()))
		require.NoError(t, err)
		require.Equal(t, path.Path.Key(), within.Key())
	}
	for _, bad := range []string{"", "private$", `\q`, `h\`, "a+b", `DIRECT=OS:h\q`, "system$;"} {
		_, err := packet.ParsePathName(bad)
		require.Error(t, err, bad)
	}
	_, err := packet.ParseQueuePath(`h\q`)
	require.Error(t, err)
}

func TestQueueTypesAreChosenAndExpanded(t *testing.T) {
	private := func(host byte, number uint32) packet.FormatName {
		return packet.FormatName{Kind: packet.FormatPrivate, GUID: wire.GUID{host}, Number: number}
	}
	const source, destination, other = 1, 2, 3
	direct, public := name(t, `DIRECT=os:h\q`), name(t, "PUBLIC="+windowsSender)
	type names = [3]packet.FormatName
	for types, want := range map[[3]packet.QueueType]names{
		{0, 0, 0}: {},
		{7, 7, 1}: {direct, direct, direct},
		{5, 5, 7}: {public, public, direct},
		{3, 2, 3}: {private(destination, 1), private(source, 2), private(destination, 3)},
		{3, 3, 2}: {private(destination, 1), private(destination, 2), private(source, 3)},
		{7, 6, 4}: {direct, private(other, 1), private(other, 2)},
		{7, 0, 6}: {direct, {}, private(destination, 2)},
	} {
		m := typical()
		h := &m.User
		// The destination is set first to another queue, as when one message goes to several.
		require.NoError(t, h.SetDestination(private(destination, 9)))
		require.NoError(t, h.SetResponse(want[2]))
		require.NoError(t, h.SetAdmin(want[1]))
		require.NoError(t, h.SetDestination(want[0]))
		h = &decode(t, fuzz.Encode(m)).Message.User
		require.Equal(t, types, [3]packet.QueueType{h.DestinationQueue.Type, h.AdminQueue.Type, h.ResponseQueue.Type})
		for i, get := range []func() (packet.FormatName, error){h.Destination, h.Admin, h.Response} {
			got, err := get()
			require.NoError(t, err)
			require.Equal(t, want[i], got)
			require.Equal(t, want[i].String(), []string{h.DestinationText(), h.AdminText(), h.ResponseText()}[i])
		}
	}
}

func TestOddQueuesInAHeader(t *testing.T) {
	m := typical()
	h := &m.User
	require.ErrorContains(t, h.SetDestination(name(t, "MULTICAST=234.1.1.1:1")), "only a DIRECT=")
	require.ErrorContains(t, h.SetAdmin(name(t, "PUBLIC="+windowsSender+";JOURNAL")), "journal")
	require.NoError(t, h.SetDestination(name(t, `DIRECT=TCP:[::1]\q`)))
	require.Equal(t, `TCP:::1\q`, h.DestinationQueue.Direct.String())

	h.DestinationQueue.Direct = wire.EncodeUTF16(`TCP:alias\q`)
	h.AdminQueue = packet.Queue{Type: packet.QueueDirect, Direct: wire.EncodeUTF16("nonsense")}
	h.ResponseQueue = packet.Queue{Type: packet.QueuePrivateAdmin, Number: 1}
	h = &decode(t, fuzz.Encode(m)).Message.User
	to, err := h.Destination()
	require.NoError(t, err)
	require.Equal(t, "alias", to.Host)
	_, err = h.Admin()
	require.ErrorContains(t, err, "DIRECT=nonsense")
	require.Equal(t, "DIRECT=nonsense", h.AdminText())
	_, err = h.Response()
	require.ErrorContains(t, err, "admin queue's host")
}

func TestSeveralDestinations(t *testing.T) {
	names, err := packet.ParseFormatNames(`FormatName:DIRECT=OS:h\q, PUBLIC=` + windowsSender + ",DL=" + windowsSender + ",PRIVATE=" + windowsSender + `\00000007`)
	require.NoError(t, err)
	m := typical()
	require.NoError(t, m.SetDestinations(names))
	list := decode(t, fuzz.Encode(m)).Message.MultiQueue.Destination
	var got []packet.FormatName
	for address := range list.All() {
		f, err := address.FormatName()
		require.NoError(t, err)
		require.Equal(t, f.String(), address.String())
		got = append(got, f)
	}
	require.Equal(t, names, got)
	require.Equal(t, 4, list.Len())
	require.Error(t, m.SetDestinations([]packet.FormatName{{}}))
	require.Error(t, m.SetDestinations([]packet.FormatName{name(t, "CONNECTOR="+windowsSender)}))
}

// reread returns what the text of a value reads back as.
func reread[T encoding.TextMarshaler, P interface {
	*T
	encoding.TextUnmarshaler
}](t *testing.T, value T) (back T) {
	text, err := value.MarshalText()
	require.NoError(t, err)
	require.NoError(t, P(&back).UnmarshalText(text))
	return back
}

func TestTextForms(t *testing.T) {
	for flags := range packet.AckFlags(16) {
		require.Equal(t, flags, reread(t, flags))
	}
	for want, text := range map[packet.AckFlags]string{
		0: "none", 5: "full-reach-queue", 4: "nack-reach-queue", 14: "full-receive", 12: "nack-receive", 15: "full-reach-queue,full-receive",
	} {
		require.Equal(t, text, want.String())
	}
	_, err := packet.ParseAckFlags("FULL_RECEIVE, all")
	require.ErrorContains(t, err, `" all" is not`)

	for class, text := range map[packet.Class]string{0: "normal", 0x8000: "nack_bad_dst_q", 0x4000: "ack_receive", 0x8008: "0x8008", 0x20: "0x0020"} {
		require.Equal(t, text, class.String())
		require.Equal(t, class, reread(t, class))
		require.NotEmpty(t, class.Explain())
	}
	class, err := packet.ParseClass("MQMSG_CLASS_NACK_Q_PURGED")
	require.NoError(t, err)
	require.True(t, class == 0xC001 && class.Negative() && !packet.ClassAckReceive.Negative())
	require.Error(t, class.UnmarshalText([]byte("65536")))

	id, err := packet.ParseMessageID(windowsSender + `\4294967291`)
	require.NoError(t, err)
	require.Equal(t, windowsSender+`\-5`, id.String())
	require.Equal(t, id, reread(t, id))
	require.Equal(t, id, packet.MessageIDFromBytes(id.Bytes()))
	require.False(t, id.IsZero())
	for _, bad := range []string{windowsSender, `x\1`, windowsSender + `\4294967296`, windowsSender + `\-2147483649`} {
		require.ErrorContains(t, id.UnmarshalText([]byte(bad)), "not a message id")
	}

	for _, f := range []packet.FormatName{{}, name(t, `direct=os:h\q`)} {
		require.Equal(t, f, reread(t, f))
	}
}
