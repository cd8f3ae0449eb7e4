package qm_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
)

func TestTheLibraryPullsInNoHeavyModule(t *testing.T) {
	list := exec.Command(testenv.NeedProgram(t, "go"), "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".")
	modules, err := list.Output()
	require.NoError(t, err)
	light := []string{"github.com/msmq/msmq", "github.com/google/uuid", "golang.org/x/sys", "golang.org/x/text", "golang.org/x/crypto"}
	assert.Subset(t, light, strings.Fields(string(modules)))
}
