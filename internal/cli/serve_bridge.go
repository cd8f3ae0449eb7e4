package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/internal/config"
)

func init() { register((*app).bridgesCommand) }

func (s *server) readBridges(list config.Node) error {
	for _, item := range list.Items() {
		var r bridge.Route
		keys := pflag.NewFlagSet("", pflag.ContinueOnError)
		for key, value := range map[string]*string{
			"name": &r.Name, "broker": &r.URL, "vhost": &r.VirtualHost, "user": &r.User,
			"from-queue": &r.FromQueue, "to-address": &r.ToAddress, "from-address": &r.FromAddress, "to-queue": &r.ToQueue,
			"delivery": &r.Delivery, "dead-letter": &r.DeadLetter,
		} {
			keys.StringVar(value, key, "", "")
		}
		for key, value := range map[string]*string{"password-file": &r.PasswordFile, "ca": &r.CA, "cert": &r.Cert, "key": &r.Key} {
			keys.StringVar(value, key, "", "`file`")
		}
		keys.BoolVar(&r.ClearPassword, "clear-password", false, "")
		if _, err := item.Fill(keys, nil); err != nil {
			return err
		}
		if err := r.Validate(); err != nil {
			return item.Errorf("%w", err)
		}
		s.bridges = append(s.bridges, r)
	}
	if err := bridge.Validate(s.bridges); err != nil {
		return list.Errorf("%w", err)
	}
	return nil
}

func (s *server) prepareBridge(ctx context.Context) (err error) {
	if s.bridge, err = bridge.New(ctx, s.manager, s.bridges, s.log); err != nil {
		return fmt.Errorf("bridges: %w", err)
	}
	s.metrics.WatchRoutes(s.bridge.Routes)
	return nil
}

func (s *server) startBridge(context.Context) error {
	s.background("bridging", func(ctx context.Context) error {
		s.bridge.Run(ctx)
		return nil
	})
	return nil
}

func (a *app) bridgesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "bridges", Short: "List the running server's routes to and from AMQP brokers", Example: "  msmq bridges"}
	header := []string{"ROUTE", "FROM", "TO", "STATE", "IN FLIGHT", "MOVED", "REFUSED", "LAST ERROR"}
	return listCommand(a, cmd, (*api.Client).Routes, header, func(r bridge.Status) []string {
		from, to := r.Queue, r.Broker+" "+r.Address
		if r.Direction == "in" {
			from, to = to, from
		}
		return []string{r.Name, from, to, string(r.State), fmt.Sprint(r.InFlight), fmt.Sprint(r.Moved), fmt.Sprint(r.Refused), r.LastError}
	})
}
