// Package testenv finds what some tests need from outside the project. A test skips when its need is
// missing, or fails if MSMQ_TEST_REQUIRE is set, as it is in CI.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Shared returns a file of the reference folder, which holds Microsoft's specifications and example frames.
func Shared(t testing.TB, name string) []byte {
	t.Helper()
	folder := NeedVariable(t, "MSMQ_SHARED", "the folder with Microsoft's specifications and example frames")
	data, err := os.ReadFile(filepath.Join(folder, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// NeedVariable returns the value of an environment variable, which must name what.
func NeedVariable(t testing.TB, name, what string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		missing(t, "set "+name+" to "+what)
	}
	return value
}

// NeedProgram returns the path of a program on PATH.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, "install "+name)
	}
	return path
}

func missing(t testing.TB, remedy string) {
	t.Helper()
	if os.Getenv("MSMQ_TEST_REQUIRE") != "" {
		t.Fatal(remedy + " to run this test")
	}
	t.Skip(remedy + " to run this test")
}
