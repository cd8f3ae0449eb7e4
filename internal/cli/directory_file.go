package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/internal/files"
)

func (a *app) directoryImport() *cobra.Command {
	return &cobra.Command{
		Use: "import FILE", Short: "Check a list of other hosts' queues, and make it the " + directory.FileName, Args: arguments(1, 1),
		Example: "  msmq directory import queues.ini",
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			var content bytes.Buffer
			if _, err := directory.ParseFile(io.TeeReader(file, &content)); err != nil {
				return fmt.Errorf("nothing was changed: %s: %w", args[0], err)
			}
			return a.withFiles(cmd.Context(), func(set files.Set) error { return set.Write(directory.FileName, content.Bytes()) })
		},
	}
}

func (a *app) directoryExport() *cobra.Command {
	return &cobra.Command{
		Use: "export", Short: "Print the " + directory.FileName, Args: arguments(0, 0), Example: "  msmq directory export > queues.ini",
		RunE: a.onFiles(func(_ context.Context, set files.Set, _ []string) error {
			content, err := set.Read(directory.FileName)
			if err == nil {
				_, err = a.stdout.Write(content)
			}
			return err
		}),
	}
}
