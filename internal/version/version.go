// Package version tells the commands what --version prints.
package version

import (
	"cmp"
	"runtime/debug"
)

// release is set by a release's build, with -ldflags -X.
var release string

// String returns the release, or else the module's version.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, info.Main.Version, "(devel)")
	}
	return cmp.Or(release, "(devel)")
}
