package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/check"
	"github.com/msmq/msmq/internal/version"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

func init() { register((*app).checkCommand) }

// checkResult is what check --json prints.
type checkResult struct {
	*check.Report
	ReportFile  string `json:"report_file"`
	CaptureFile string `json:"capture_file,omitempty"`
}

func (a *app) checkCommand() *cobra.Command {
	var config check.Config
	var prefix string
	var script bool
	cmd := &cobra.Command{
		Use:   "check DESTINATION",
		Short: "Try a remote queue step by step, and explain the first step that fails",
		Long: `Try a remote queue step by step, and explain the first step that fails.

The steps are name resolution, connection, handshake, each delivery mode, proof of arrival and the
way back to this host's port 1801. It saves a report and a capture to attach to a bug.

It puts a few messages labelled "msmq check probe" in the queue, which expire in 10 minutes. A program
that reads the queue gets them, so prefer the queues that the PowerShell script of --script creates.
That script has not been run on Windows.

It speaks with a GUID of its own, so it is safe beside msmq serve. If that has port 1801, give the
same --dir, and the acknowledgments are collected through it.`,
		Example: `  msmq check --script > msmq-check.ps1
  msmq check 'DIRECT=TCP:192.0.2.7\private$\msmq-check'
  msmq check 'DIRECT=OS:winhost\private$\msmq-check-tx' --full --json`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(cmd *cobra.Command, args []string) error {
			if script {
				return arguments(0, 0)(cmd, args)
			}
			return arguments(1, 1)(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&config.Full, "full", false, "also try our open readings of the specification; this sends about 20 MB")
	flags.DurationVar(&config.Timeout, "timeout", check.DefaultTimeout, "how long to wait for each answer")
	flags.Uint16Var(&config.Port, "port", qm.Port, "the destination's `port`")
	textVar(flags, &config.From, "from", "connect from and listen on this `address` (default: the one that faces the destination)")
	flags.StringVar(&config.ReplyHost, "reply-host", "", "the `name` or address at which the destination reaches this host (default: that of --from)")
	flags.StringVar(&prefix, "save", "", "write `PREFIX`.txt and PREFIX.pcap (default msmq-check-DATE-TIME)")
	flags.BoolVar(&script, "script", false, "print the PowerShell script that prepares a Windows host, and check nothing")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if script {
			_, err = io.WriteString(a.stdout, check.Script)
			return err
		}
		if config.Destination, err = check.ParseDestination(args[0]); err == nil {
			err = config.Validate()
		}
		if err != nil {
			return misuse("%w", err)
		}
		return a.check(cmd.Context(), config, cmp.Or(prefix, time.Now().Format("msmq-check-20060102-150405.000")), *asJSON)
	}
	return cmd
}

func (a *app) check(ctx context.Context, config check.Config, prefix string, asJSON bool) error {
	// Only a running server is of use, so the directory is never opened, or made.
	client, err := a.newClient(func(d *api.Directory) {
		d.Open = func() (*qm.Manager, error) { return nil, fmt.Errorf("none runs on %s", d.Path) }
	})
	if err == nil {
		defer client.Close(ctx)
		config.Server = checkServer{client}
	} else if a.target.remoteURL() != "" {
		return err
	}
	if config.ExchangeKey, err = a.recipientKey(config.Destination.Host); err != nil && config.Full {
		return err
	}
	result := checkResult{ReportFile: prefix + ".txt", CaptureFile: prefix + ".pcap"}
	reportFile, err := createNew(result.ReportFile)
	if err != nil {
		return err
	}
	captureFile, err := createNew(result.CaptureFile)
	if err != nil {
		return errors.Join(err, reportFile.Close(), os.Remove(result.ReportFile))
	}
	if !asJSON {
		config.Progress = func(line string) { fmt.Fprint(a.stdout, line) }
	}

	result.Report = check.Run(ctx, config)
	_, reportErr := fmt.Fprintf(reportFile, "msmq %s\n%s", version.String(), result.Report)
	_, captureErr := captureFile.Write(result.Capture)
	saving := errors.Join(reportErr, captureErr, reportFile.Close(), captureFile.Close())
	saved := result.ReportFile + " and " + result.CaptureFile
	if result.Capture == nil {
		saving = errors.Join(saving, os.Remove(result.CaptureFile))
		saved, result.CaptureFile = result.ReportFile, ""
	}
	if asJSON {
		err = printJSON(a.stdout, result)
	} else if _, err = io.WriteString(a.stdout, result.Conclusion()); saving == nil {
		a.notef("saved %s", saved)
	}
	if err = errors.Join(saving, err, ctx.Err()); err == nil && !result.OK {
		err = errors.New("the check did not pass")
	}
	return err
}

func createNew(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("nothing was sent: %w; choose another --save", err)
	}
	return file, nil
}

// checkServer lends a check one queue of the running server.
type checkServer struct{ client *api.Client }

func (s checkServer) Create(ctx context.Context, name string) error {
	_, err := s.client.CreateQueue(ctx, name, queue.Options{Temporary: true, Label: "acknowledgments for msmq check"})
	return err
}

func (s checkServer) Delete(ctx context.Context, name string) error {
	return s.client.DeleteQueue(ctx, name)
}

func (s checkServer) Take(ctx context.Context, name string) ([]message.Message, error) {
	batch, err := s.client.Receive(ctx, name, queue.Read{Max: 64}, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	// The messages alias the batch, so it is not freed.
	messages := make([]message.Message, len(batch.Stored))
	for i := range messages {
		err = errors.Join(err, batch.Stored[i].Decode(&messages[i]))
	}
	return messages, errors.Join(err, batch.Settle(ctx, len(messages), false))
}
