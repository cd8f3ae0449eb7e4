package fuzz_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

func FuzzFormatName(f *testing.F) {
	const guid = "557358d1-9150-9595-4997-b6e611ea26c6"
	for _, seed := range []string{
		`FormatName:Direct=OS:host\Private$\q;poison`, `DIRECT=TCP:[::1]\q, DIRECT=TCP:127.0.0.1\SYSTEM$;DEADXACT`,
		`DIRECT=HTTPS://[::1]:8443/msmq\private$\a/b.svc`, `DIRECT=IPX:00000012:00a0234f7500\q`, "MULTICAST=234.1.1.1:8001",
		"PUBLIC=" + guid + ";JOURNAL", "PRIVATE=" + guid + `\1f`, "DL=" + guid + "@example.com",
		"MACHINE=" + guid + ";DEADLETTER", "CONNECTOR={" + guid + "}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var (
			names []packet.FormatName
			err   error
		)
		requireProportionalAllocation(t, len(text), 200, func() { names, err = packet.ParseFormatNames(text) })
		if err != nil {
			require.Equal(t, terminal.Escape(err.Error()), err.Error(), "the error is not safe to print")
			return
		}
		for _, name := range names {
			require.Contains(t, text, name.String())
			again, err := packet.ParseFormatName(name.String())
			require.NoError(t, err)
			require.Equal(t, name, again)

			var h packet.UserHeader
			if h.SetDestination(name) == nil {
				onWire, err := h.Destination()
				require.NoError(t, err)
				require.Equal(t, name.Key(), onWire.Key())
			}
		}
	})
}

func FuzzPathName(f *testing.F) {
	for _, seed := range []string{"orders;journal", `private$\orders`, `.\q`, `host\PRIVATE$\a b`, "system$;deadletter"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := packet.ParsePathName(text); err == nil {
			again, err := packet.ParsePathName(name.String())
			require.NoError(t, err)
			require.Equal(t, name, again)
		}
	})
}

func FuzzIdentifiers(f *testing.F) {
	for _, seed := range []string{`557358d1-9150-9595-4997-b6e611ea26c6\-5`, "S-1-5-21-1-2-3-1000", "s-1-0x010000000000-7"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := packet.ParseMessageID(text); err == nil {
			again, err := packet.ParseMessageID(id.String())
			require.NoError(t, err)
			require.Equal(t, id, again)
		}
		if sid, err := wire.ParseSID(text); err == nil {
			again, err := wire.ParseSID(sid.String())
			require.NoError(t, err)
			require.Equal(t, sid, again)
		}
	})
}
