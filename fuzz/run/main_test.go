package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestItFindsTheTargetsOfTheWholeModule(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(root, "deep"), 0o700))
	for name, text := range map[string]string{
		"go.mod":         "module sample\n",
		"a_test.go":      "package a\nfunc FuzzTop() {}\nfunc Fuzzy() {}\n// func FuzzComment() {}\n",
		"deep/b_test.go": "package deep_test\nfunc FuzzDeep() {}\nfunc (T) FuzzMethod() {}\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	t.Chdir(filepath.Join(root, "deep"))
	var out strings.Builder
	require.NoError(t, run(t.Context(), settings{each: time.Second, parallel: 1, list: true}, &out))
	assert.Equal(t, "FuzzTop sample\nFuzzDeep sample/deep\n", out.String())
	assert.ErrorContains(t, run(t.Context(), settings{each: time.Second, parallel: 1, filter: "None"}, &out), "no fuzz target matches")
}

func TestItKeepsTheLastFiguresAndTheFailure(t *testing.T) {
	const failure = "--- FAIL: FuzzX (0.10s)\n    context deadline exceeded\n    Failing input written to testdata/fuzz/FuzzX/77\nFAIL\n"
	r, rest := readOutput([]byte(`fuzz: elapsed: 0s, gathering baseline coverage: 0/2 completed
2026-01-01 00:00:00.1 DEBUG finished processing input corpus, entries: 2, initial coverage bits: 40
2026-01-01 00:00:00.2 DEBUG new interesting input, id: a, parent: b, gen: 1, new bits: 2, total bits: 42, size: 9, exec time: 1ms
fuzz: elapsed: 3s, execs: 900 (300/sec), new interesting: 1 (total: 3)
` + failure))
	assert.Equal(t, result{executions: 900, inputs: 3, found: 1, coverage: 42}, r)
	assert.Equal(t, failure, rest)
	assert.False(t, onlyTimeIsUp.MatchString(rest))
}

func TestARunThatEndsAmongTheKnownInputsCountsThem(t *testing.T) {
	r, _ := readOutput([]byte("fuzz: elapsed: 1s, gathering baseline coverage: 70/900 completed\nPASS\n"))
	assert.Equal(t, result{inputs: 900}, r)
	assert.False(t, r.fuzzed())
}
