package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// unit writes a value.
type unit func(float64) string

func perSecond(rate float64) string { return number(rate) + "/s" }
func inBytes(size float64) string   { return number(size) + " B" }
func times(ratio float64) string    { return number(ratio) + "x" }

func inSeconds(s float64) string {
	switch {
	case s >= 1:
		return number(s) + " s"
	case s >= 1e-3:
		return number(s*1e3) + " ms"
	}
	return number(s*1e6) + " µs"
}

// number rounds to three digits, which is more than a shared machine repeats.
func number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	if math.Abs(rounded) < 1000 {
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	}
	return grouped(int(rounded))
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func printReport(w io.Writer, s settings, chosen []row, all results) {
	for _, t := range []*table{mainTable, wideTable} {
		heading := fmt.Sprintf("### %s\n\n| row | %s | %s | ratio | target | |\n| --- | --: | --: | --: | --- | --- |\n", t.title, t.ours, t.against)
		for _, r := range chosen {
			if r.table == t {
				fmt.Fprintf(w, "%s| %s |\n", heading, strings.Join(r.cells(all), " | "))
				heading = ""
			}
		}
		if heading == "" {
			fmt.Fprintln(w)
		}
	}
	versions := []string{firstLine(s.msmq, "--version"), runtime.Version()}
	for _, o := range all {
		if o.version != "" {
			versions = append(versions, o.version)
		}
	}
	slices.Sort(versions[2:])
	memory, _ := procBytes("/proc/meminfo", "MemTotal")
	fmt.Fprintf(w, "- Hardware: %d cores of %s, %.0f GiB of memory, %s, %s.\n", runtime.NumCPU(), procField("/proc/cpuinfo", "model name"),
		memory/(1<<30), firstLine("findmnt", "-no", "FSTYPE", "-T", s.dir), firstLine("uname", "-srm"))
	fmt.Fprintf(w, "- Versions: %s.\n", strings.Join(slices.Compact(versions), ", "))
	fmt.Fprintf(w, "- Runs: the median of %d, at %v times the full counts.\n", s.repeat, s.scale)
}

func (r row) cells(all results) []string {
	show := func(f figure) string {
		value, ok := all.median(f)
		switch {
		case all.failed(f):
			return "failed"
		case !ok:
			return ""
		case f.label != "":
			return f.label + ": " + r.unit(value)
		}
		return r.unit(value)
	}
	judged, known := all.median(r.ours)
	var ratio, goal, verdict string
	bound := r.unit
	if r.against.trial != nil {
		against, ok := all.median(r.against)
		if judged, known, bound = judged/against, known && ok, times; known {
			ratio = times(judged)
		}
	}
	met := false
	if t := r.target; t.atLeast > 0 {
		goal, met = "at least "+bound(t.atLeast), judged >= t.atLeast
	} else if t.atMost > 0 {
		goal, met = "at most "+bound(t.atMost), judged <= t.atMost
	}
	if known && goal != "" {
		verdict = map[bool]string{true: "met", false: "**missed**"}[met]
	}
	return []string{r.title, show(r.ours), show(r.against), ratio, goal, verdict}
}

func firstLine(program string, args ...string) string {
	out, err := exec.Command(program, args...).Output()
	if err != nil {
		return "unknown"
	}
	line, _, _ := strings.Cut(string(out), "\n")
	return line
}

// procField returns the value of a "name: value" line in a file under /proc.
func procField(path, name string) string {
	text, _ := os.ReadFile(path) // a missing file has no such line
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return "unknown"
}

func procBytes(path, name string) (float64, error) {
	kib, err := strconv.ParseFloat(strings.TrimSuffix(procField(path, name), " kB"), 64)
	if err != nil {
		return 0, fmt.Errorf("%s has no %s", path, name)
	}
	return kib * 1024, nil
}
