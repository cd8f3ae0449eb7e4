package check_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
)

func TestTheScriptAgainstStandIns(t *testing.T) {
	t.Parallel()
	pwsh := exec.CommandContext(t.Context(), testenv.NeedProgram(t, "pwsh"), "-NoProfile", "-NonInteractive", "-File", "testdata/stand-ins.ps1")
	pwsh.Env = append(os.Environ(), "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off")
	got, err := pwsh.CombinedOutput()
	require.NoError(t, err, "%s", got)
	want, err := os.ReadFile("testdata/stand-ins.txt")
	require.NoError(t, err)
	assert.Equal(t, string(want), strings.ReplaceAll(string(got), "\r\n", "\n"))
}
