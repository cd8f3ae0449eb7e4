package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

type pkg struct {
	ImportPath, Dir           string
	TestGoFiles, XTestGoFiles []string
	Module                    struct{ Path string }

	binary, corpus string
}

type target struct {
	name string
	pkg  *pkg
}

func goTool(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return bytes.TrimSpace(output), nil
}

// findTargets reads the test files, since "go test -list" would first build every package's tests.
func findTargets(ctx context.Context, filter *regexp.Regexp) (targets []target, err error) {
	root, err := goTool(ctx, "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return nil, err
	}
	listing, err := goTool(ctx, "-C", string(root), "list", "-e", "-json=ImportPath,Dir,Module,TestGoFiles,XTestGoFiles", "./...")
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		p := new(pkg)
		if err := decoder.Decode(p); err != nil {
			return nil, err
		}
		for _, name := range slices.Concat(p.TestGoFiles, p.XTestGoFiles) {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			for _, declaration := range file.Decls {
				if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv == nil && targetName.MatchString(f.Name.Name) && filter.MatchString(f.Name.Name) {
					targets = append(targets, target{f.Name.Name, p})
				}
			}
		}
	}
	return targets, nil
}

var targetName = regexp.MustCompile(`^Fuzz($|\P{Ll})`)

// build links each package's instrumented tests once. The corpus is the one that "go test -fuzz" keeps.
func build(ctx context.Context, targets []target, work string, ownOnly bool) error {
	instrument := "-fuzz=."
	cache, err := goTool(ctx, "env", "GOCACHE")
	for i, t := range targets {
		if p := t.pkg; p.binary == "" && err == nil {
			p.binary, p.corpus = filepath.Join(work, strconv.Itoa(i)+".exe"), filepath.Join(string(cache), "fuzz", p.ImportPath)
			if ownOnly {
				instrument = "-gcflags=" + p.Module.Path + "/...=-d=libfuzzer" // what -fuzz gives every package
			}
			_, err = goTool(ctx, "test", "-c", instrument, "-vet=off", "-o", p.binary, p.ImportPath)
		}
	}
	return err
}

type result struct {
	executions    int64
	inputs, found int64 // in the corpus, and how many of them this run added
	coverage      int64
	length        time.Duration
}

// leastNewRuns is how many executions past its known inputs a target gets when its time gave it none.
const leastNewRuns = 100

// fuzz runs again by count if starting and the known inputs took all the time, so no machine is too slow.
func (t target) fuzz(ctx context.Context, length time.Duration, workers int) (result, error) {
	r, err := t.fuzzOnce(ctx, length.String(), workers)
	if r.length = length; err != nil || r.fuzzed() {
		return r, err
	}
	began := time.Now()
	r, err = t.fuzzOnce(ctx, fmt.Sprintf("%dx", r.inputs+leastNewRuns), workers)
	if r.length = time.Since(began); err == nil && !r.fuzzed() {
		err = errors.New("it never got past its known inputs")
	}
	return r, err
}

func (r result) fuzzed() bool { return r.executions > r.inputs-r.found }

func (t target) fuzzOnce(ctx context.Context, limit string, workers int) (result, error) {
	cmd := exec.CommandContext(ctx, t.pkg.binary, "-test.run=^$", "-test.fuzz=^"+t.name+"$", "-test.fuzztime="+limit,
		"-test.fuzzminimizetime=100x", // by default, shrinking one new input may take a minute of the run
		"-test.parallel="+strconv.Itoa(workers), "-test.fuzzcachedir="+t.pkg.corpus)
	cmd.Dir, cmd.Env = t.pkg.Dir, append(os.Environ(), "GODEBUG=fuzzdebug=1") // which makes it tell the coverage
	output, err := cmd.CombinedOutput()
	r, rest := readOutput(output)
	// The fuzzer sometimes takes the end of its own time for a failure, with no input to blame.
	if err != nil && !onlyTimeIsUp.MatchString(rest) {
		return r, errors.Join(err, errors.New(rest))
	}
	return r, nil
}

var (
	progress     = regexp.MustCompile(`execs: (\d+) .*new interesting: (\d+) \(total: (\d+)\)`)
	knownInputs  = regexp.MustCompile(`^fuzz: elapsed.* \d+/(\d+) completed`)
	coverageBits = regexp.MustCompile(`(?:initial coverage bits|total bits): (\d+)`)
	onlyTimeIsUp = regexp.MustCompile(`^--- FAIL: \S+ \(\S+\)\n\s+context deadline exceeded\nFAIL\n$`)
)

// readOutput returns the last figures, and the lines that are not about progress.
func readOutput(output []byte) (r result, rest string) {
	number := func(digits string) int64 {
		n, _ := strconv.ParseInt(digits, 10, 64) // the patterns match only digits
		return n
	}
	var others strings.Builder
	lines := bufio.NewScanner(bytes.NewReader(output))
	for lines.Buffer(nil, len(output)+1); lines.Scan(); {
		line := lines.Text()
		if m := progress.FindStringSubmatch(line); m != nil {
			r.executions, r.found, r.inputs = number(m[1]), number(m[2]), number(m[3])
		} else if m := knownInputs.FindStringSubmatch(line); m != nil {
			r.inputs = number(m[1])
		} else if m := coverageBits.FindStringSubmatch(line); m != nil {
			r.coverage = number(m[1])
		} else if !strings.HasPrefix(line, "fuzz: elapsed") && !strings.Contains(line, " DEBUG ") {
			others.WriteString(line + "\n")
		}
	}
	return r, others.String()
}
