package cli_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMessageRefusedForAMissingKeyIsSentAnewOnceTheKeyIsThere(t *testing.T) {
	t.Parallel()
	const rejected = "system$;rejected"
	retired, sender, host := newMachine(t), newMachine(t), newMachine(t, "q")
	retired.ok("", "key", "make", "exchange")
	sender.ok("", "key", "trust", "--recipient", host.address, sender.saved(retired.ok("", "key", "export", "exchange")))
	host.serve("--http", host.address+":18080")
	sender.ok("first\nsecond\n", "send", host.name("q"), "--lines", "--encrypt")
	sealed := host.messages(rejected)
	require.Len(t, sealed, 2)

	assert.Contains(t, host.fails(1, "", "move", rejected, "--all"), fmt.Sprintf("lookup id %d is still encrypted", sealed[0].LookupID))
	assert.Equal(t, sealed, host.messages(rejected))

	host.ok("", "key", "import", "exchange", host.saved(retired.ok("", "key", "export", "exchange", "--private")))
	resend := fmt.Sprintf("/v1/queues/%s/messages/%d/resend", rejected, sealed[0].LookupID)
	host.call(http.MethodPost, resend, host.firstToken(), `{"to":"q"}`, http.StatusCreated)
	host.ok("", "move", rejected, "--all")

	host.holds("q", "first\nsecond\n")
	host.holds(rejected, "")
	for _, m := range host.messages("q") {
		assert.True(t, m.Encrypted && !m.Authenticated)
	}
}
