package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/sniff/diagnose"
	"github.com/msmq/msmq/sniff/report"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/stats"
)

func (a *app) reportCommand() *cobra.Command {
	var path string
	c := &cobra.Command{
		Use:   "report -o PAGE FILE...",
		Short: "Write one HTML page with findings, diagrams, rates and messages",
		Long: `report writes one page that needs no network. It holds labels and the start of bodies, so share it as you
would the capture. Filters narrow all but the findings, and the diagrams follow --host, --since and --until alone.`,
		Example: `  mqsniff report -o report.html captures/outage.pcap.gz`,
		RunE: func(c *cobra.Command, files []string) error {
			if err := checkReportPath(path); err != nil {
				return err
			}
			page, doctor, counter := report.New(&a.filter), diagnose.New(), stats.New()
			summary, err := a.follow(c.Context(), files, page.Hooks(), doctor.Hooks(), counter.Hooks())
			if err != nil {
				return err
			}
			facts := report.Facts{
				Title: cmp.Or(a.live.Interface, title(files)), Summary: summary, Warnings: a.warnings,
				Findings: doctor.Findings(), Stats: counter.Result(),
			}
			var html bytes.Buffer
			if err := page.Write(&html, facts); err != nil {
				return err
			} else if path == "-" {
				return a.write(html.Bytes())
			} else if err := os.WriteFile(path, html.Bytes(), 0o600); err != nil {
				return err
			}
			a.say("wrote %s, with %s", path, show.Count(len(facts.Findings), "finding"))
			return nil
		},
	}
	c.Flags().StringVarP(&path, "output", "o", "", "the `PAGE` to write, or - for standard output")
	a.addFilterFlags(c)
	a.addInputFlags(c)
	return c
}

// checkReportPath keeps "-o *.pcap" from replacing a capture, and a long capture from ending with nowhere to write.
func checkReportPath(path string) error {
	if path == "" {
		return misusef("name the page with -o, such as -o report.html")
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("the folder for %s: %w", path, err)
	}
	info, err := os.Stat(path)
	if page := strings.HasPrefix(strings.ToLower(filepath.Ext(path)), ".htm"); err == nil && info.Size() > 0 && !page {
		return misusef("%s exists and is no .html file, so it is not replaced", path)
	}
	return nil
}

func title(files []string) string {
	switch {
	case len(files) == 0:
		return ""
	case len(files) > 1:
		return filepath.Base(files[0]) + " and " + show.Count(len(files)-1, "more file")
	case files[0] == "-":
		return "standard input"
	}
	return filepath.Base(files[0])
}
