package security_test

import (
	"bytes"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/wire"
)

const secretBody = "sixteen bytes in, then some more"

func name(t testing.TB, text string) packet.FormatName {
	parsed, err := packet.ParseFormatName(text)
	require.NoError(t, err)
	return parsed
}

// sample has a value of its own in each signed field but ConnectorType.
func sample(t testing.TB) *packet.UserMessage {
	m := new(packet.UserMessage)
	m.Base.Priority = 5
	m.User = packet.UserHeader{SourceQueueManager: wire.GUID{0x51, 15: 0x5F}, Recoverable: true, Journal: true}
	require.NoError(t, m.User.SetDestination(name(t, `DIRECT=OS:b\d`)))
	require.NoError(t, m.User.SetAdmin(name(t, `DIRECT=OS:a\k`)))
	require.NoError(t, m.User.SetResponse(name(t, `DIRECT=OS:a\rr`)))
	m.Properties = packet.MessagePropertiesHeader{
		Acks: packet.AckFullReachQueue, MessageClass: packet.ClassAckReceive, BodyType: 0x1011, ApplicationTag: 0x0A0B0C0D,
		CorrelationID: packet.MessageID{Source: wire.GUID{0xC0, 15: 0xCF}, Ordinal: 7},
		Label:         wire.EncodeUTF16("L"), ExtensionData: []byte("ext"), MessageBody: []byte(secretBody),
	}
	return m
}

// travel returns the message as a receiver would have it.
func travel(t testing.TB, m *packet.UserMessage) *packet.UserMessage {
	raw, err := m.AppendBinary(nil)
	require.NoError(t, err)
	arrived := new(packet.UserMessage)
	require.NoError(t, arrived.Decode(raw, nil))
	return arrived
}

func keyring(t testing.TB, folder *security.Folder) *security.Keyring {
	ring, err := folder.Keyring()
	require.NoError(t, err)
	return ring
}

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func backward(b []byte) []byte {
	b = slices.Clone(b)
	slices.Reverse(b)
	return b
}

// openssl runs that command in a folder of its own.
type openssl struct {
	t            *testing.T
	program, dir string
}

func newOpenSSL(t *testing.T) openssl {
	return openssl{t, testenv.NeedProgram(t, "openssl"), t.TempDir()}
}

func (o openssl) run(arguments string, input []byte) []byte {
	o.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(o.program, strings.Fields(arguments)...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = o.dir, bytes.NewReader(input), &stderr
	out, err := cmd.Output()
	require.NoError(o.t, err, "openssl %s: %s", arguments, &stderr)
	return out
}

func (o openssl) write(name string, data []byte) {
	require.NoError(o.t, os.WriteFile(filepath.Join(o.dir, name), data, 0o600))
}

func (o openssl) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(o.dir, name))
	require.NoError(o.t, err)
	return data
}

// identity has openssl make key.pem, cert.pem and public.pem.
func (o openssl) identity(serial string) security.Identity {
	o.run("req -x509 -newkey rsa:2048 -nodes -subj /CN=other -set_serial "+serial+" -keyout key.pem -out cert.pem", nil)
	o.run("pkey -in key.pem -pubout -out public.pem", nil)
	b, err := security.ParseBundle(append(o.read("key.pem"), o.read("cert.pem")...))
	require.NoError(o.t, err)
	id, err := b.Identity()
	require.NoError(o.t, err)
	return id
}
