package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

func init() { register((*app).pingCommand) }

// pingResult is what ping --json prints.
type pingResult struct {
	Address      string    `json:"address"`
	ID           wire.GUID `json:"id"`
	Milliseconds float64   `json:"milliseconds"`
}

func (a *app) pingCommand() *cobra.Command {
	var udp bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "ping HOST[:PORT]",
		Short: "Check that a host's queue manager takes sessions, and show its GUID",
		Long: `Check that a host's queue manager takes sessions, and show its GUID.

It opens a session on TCP port 1801 and closes it again, sending no message. MSMQ's own ping, on UDP
port 3527, is --udp: current Windows does not answer it by default.`,
		Example: "  msmq ping 127.0.0.1\n  msmq ping 127.0.0.1 --udp --json",
		Args:    arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().BoolVar(&udp, "udp", false, "send MSMQ's UDP ping instead")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "how long to wait for the answer")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.ContainsAny(args[0], `\=`) {
			return misuse("ping takes a host's name or address, not a queue's")
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		ping := pingSession
		if udp {
			ping = pingUDP
		}
		// A GUID of its own, so that the peer does not send this host's acknowledgments on the session.
		result, err := ping(ctx, args[0], wire.NewGUID())
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", args[0], err)
		case *asJSON:
			return printJSON(a.stdout, result)
		}
		_, err = fmt.Fprintf(a.stdout, "%s: queue manager %s takes sessions (%.1f ms)\n", result.Address, result.ID, result.Milliseconds)
		return err
	}
	return cmd
}

func pingUDP(ctx context.Context, host string, id wire.GUID) (pingResult, error) {
	pong, err := session.Ping(ctx, host, id)
	if err == nil && pong.Refused {
		err = fmt.Errorf("queue manager %s would refuse a session", pong.ID)
	}
	return pingResult{host, pong.ID, pong.RoundTrip.Seconds() * 1000}, err
}

func pingSession(ctx context.Context, host string, id wire.GUID) (pingResult, error) {
	began := time.Now()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", withPort(host, qm.Port))
	if call, ok := errors.AsType[*os.SyscallError](err); ok && !call.Timeout() {
		return pingResult{}, fmt.Errorf("%w; is the host up, and its Message Queuing service running?", err)
	} else if errors.Is(err, context.DeadlineExceeded) {
		return pingResult{}, fmt.Errorf("%w; the host is down, or a firewall drops the connection", err)
	} else if err != nil {
		return pingResult{}, err
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	greeter := &greeter{hangUp: hangUp}
	err = session.NewConn(conn, session.Initiator, session.Config{ID: id}, greeter).Run(ctx)
	if greeter.opened.IsZero() {
		return pingResult{}, fmt.Errorf("the port is open, but gave no session (an msmq serve there may lack this host in --allow): %w", err)
	}
	return pingResult{conn.RemoteAddr().String(), greeter.peer, greeter.opened.Sub(began).Seconds() * 1000}, nil
}

// greeter is a session's endpoint that wants only the handshake.
type greeter struct {
	hangUp func()
	peer   wire.GUID
	opened time.Time
}

func (g *greeter) Opened(now time.Time, peer wire.GUID) error {
	g.peer, g.opened = peer, now
	g.hangUp()
	return nil
}

func (g *greeter) Deliver(time.Time, []session.Message) (int, error) {
	return 0, errors.New("a ping takes no messages")
}

func (g *greeter) Stored() uint64                    { return 0 }
func (g *greeter) Fill(time.Time, *session.Outbox)   {}
func (g *greeter) Released(time.Time, []session.Tag) {}
