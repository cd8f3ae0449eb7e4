package files

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// oneKey lists a name that no directory would, as a table can.
type oneKey struct {
	Dir
	name string
}

func (k oneKey) List(string) ([]string, error) { return []string{k.name}, nil }
func (oneKey) Read(string) ([]byte, error)     { return []byte("key"), nil }

func TestACopyWritesNoKeyOutsideItsDirectory(t *testing.T) {
	for _, name := range []string{"keys/../../outside", `keys/..\..\outside`} {
		to := Dir(filepath.Join(t.TempDir(), "copy"))
		require.ErrorContains(t, Copy(oneKey{Dir(t.TempDir()), name}, to), "cannot name a queue manager's file")
		require.NoFileExists(t, to.Path(name))
	}
}
