package store

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/files"
)

// oneKey lists a name that no directory would, as a table can.
type oneKey struct {
	files.Dir
	name string
}

func (k oneKey) List(string) ([]string, error) { return []string{k.name}, nil }
func (oneKey) Read(string) ([]byte, error)     { return []byte("key"), nil }

func TestACopyWritesNoKeyOutsideItsDirectory(t *testing.T) {
	name, to := "keys/"+filepath.FromSlash("../../outside"), files.Dir(filepath.Join(t.TempDir(), "copy"))
	require.ErrorContains(t, copySettings(oneKey{files.Dir(t.TempDir()), name}, to), "outside the copy")
	require.NoFileExists(t, to.Path(name))
}
