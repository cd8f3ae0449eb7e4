package stats_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/stats"
)

func TestJSONByRowsIsThatOfTheWhole(t *testing.T) {
	for _, s := range captures.All() {
		counter := stats.New()
		script.Must(script.Follow(s.Bytes(), counter.Hooks()))
		var out strings.Builder
		require.NoError(t, counter.Result().WriteJSON(&out))
		require.Equal(t, string(show.AppendJSON(nil, counter.Result()))+"\n", out.String(), s.File)
	}
}
