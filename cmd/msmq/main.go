// Command msmq runs a queue manager that talks to Windows's MSMQ, and sends and receives its messages.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/msmq/msmq/internal/cli"
)

func main() {
	signal.Ignore(syscall.SIGPIPE) // a receiver must live to commit what it wrote before the pipe broke
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
