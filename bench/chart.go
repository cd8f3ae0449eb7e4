package main

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth, chartMargin = 820, 20
	barsLeft, barsTop       = 330, 68
	barPitch, barHeight     = 30, 20
	longestBar              = 400
)

type bar struct {
	label string
	rate  float64
	peer  bool
}

func writeChart(path string, chosen []row, all results) error {
	var bars []bar
	for _, r := range chosen {
		for _, f := range []figure{r.ours, r.against} {
			if rate, ok := all.median(f); ok && f.bar != "" {
				if b := (bar{f.bar, rate, f.trial.peer}); !slices.Contains(bars, b) {
					bars = append(bars, b)
				}
			}
		}
	}
	if len(bars) == 0 {
		return errors.New("none of the rows that ran has a bar in the chart")
	}
	slices.SortFunc(bars, func(a, b bar) int { return cmp.Compare(b.rate, a.rate) })

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>Messages a second through msmq and other brokers</title>
<rect width="100%%" height="100%%" rx="6" fill="#ffffff"/>
<text x="%[3]d" y="30" font-size="17" font-weight="bold">Messages a second</text>
<text x="%[3]d" y="50" fill="#59636e">1 KiB bodies; a sender, a server and a receiver together on %[4]d cores</text>
`, chartWidth, barsTop+len(bars)*barPitch+chartMargin/2, chartMargin, runtime.NumCPU())
	for i, b := range bars {
		colour, weight := "#0969da", "bold"
		if b.peer {
			colour, weight = "#afb8c1", "normal"
		}
		y, width := barsTop+i*barPitch, max(1, int(longestBar*b.rate/bars[0].rate))
		fmt.Fprintf(&svg, `<g font-weight="%s"><text x="%d" y="%d" text-anchor="end">%s</text>`, weight, barsLeft-10, y+barHeight-5, html.EscapeString(b.label))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`, barsLeft, y, width, barHeight, colour)
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\">%s</text></g>\n", barsLeft+width+8, y+barHeight-5, number(b.rate))
	}
	svg.WriteString("</svg>\n")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(svg.String()), 0o644)
}
