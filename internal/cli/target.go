package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/directory/ldap"
	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/security/rc2"
)

// target is the queue manager that a command works on.
type target struct {
	dir, server       string
	tokenFile, caFile string
	plainHTTP         bool
}

func (t *target) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&t.dir, "dir", "", "the data `directory` (default $MSMQ_DIR, else msmq in the user's state directory)")
	flags.StringVar(&t.server, "server", "", "use the msmq serve --http at this `URL` instead (default $MSMQ_SERVER)")
	flags.StringVar(&t.tokenFile, "token-file", "", "read the token for --server from this `file` (default: the token in $MSMQ_TOKEN)")
	flags.StringVar(&t.caFile, "ca-file", "", "trust the PEM certificates in this `file` for --server")
	flags.BoolVar(&t.plainHTTP, "plain-http", false, "let --server send its token unencrypted to another host")
	root.MarkFlagsMutuallyExclusive("dir", "server")
	_ = root.MarkPersistentFlagDirname("dir") // the flag exists
}

// directory returns the path of the data directory, for commands that work on nothing else.
func (t *target) directory() (string, error) {
	if t.server != "" {
		return "", misuse("this command works on a data directory, and cannot take --server")
	}
	if dir := cmp.Or(t.dir, os.Getenv("MSMQ_DIR")); dir != "" {
		return dir, nil
	}
	state, err := stateDirectory()
	if err != nil {
		return "", fmt.Errorf("there is no default data directory (%w); set --dir or $MSMQ_DIR", err)
	}
	return filepath.Join(state, "msmq"), nil
}

func stateDirectory() (string, error) {
	switch state := os.Getenv("XDG_STATE_HOME"); {
	case state != "":
		return state, nil
	case runtime.GOOS == "windows":
		return os.UserCacheDir() // %LocalAppData%, which does not roam
	case runtime.GOOS == "darwin":
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

func (t *target) remoteURL() string {
	if t.dir != "" {
		return ""
	}
	return cmp.Or(t.server, os.Getenv("MSMQ_SERVER"))
}

func (t *target) remote() (*api.Client, error) {
	u, err := url.Parse(t.remoteURL())
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, misuse("the server %q is not a URL such as https://host:8443", t.remoteURL())
	}
	address, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	if u.Scheme == "http" && !address.IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost") && !t.plainHTTP {
		return nil, misuse("http:// would send the token to %s unencrypted; use https://, or add --plain-http", u.Host)
	}
	token := strings.TrimSpace(os.Getenv("MSMQ_TOKEN"))
	if t.tokenFile != "" {
		if token, err = api.ReadToken(t.tokenFile); err != nil {
			return nil, err
		}
	}
	if token == "" {
		return nil, misuse("a server needs a token: set $MSMQ_TOKEN or --token-file; the first is in the file %q in its data directory", api.TokenFile)
	}
	roots, err := loadAuthorities("the server's authority", t.caFile)
	if err != nil {
		return nil, err
	}
	return api.Remote(u.String(), token, &tls.Config{RootCAs: roots}), nil
}

// openManager is the one place where a command opens the store.
func (a *app) openManager(dir string, options qm.Options) (*qm.Manager, error) {
	if err := refuseStandIn(dir); err != nil {
		return nil, err
	}
	manager, err := qm.Open(dir, withBackEnds(dir, options))
	return manager, explainElsewhere(dir, err)
}

// withBackEnds adds what package qm leaves out, to spare its importers.
func withBackEnds(dir string, options qm.Options) qm.Options {
	options.RC2 = rc2.New
	options.Directory = cmp.Or(options.Directory, ldap.InFolder(dir))
	return options
}

// dataDirectory says how to reach the data directory, and opens it with these options if nobody has.
func (a *app) dataDirectory(options qm.Options) (api.Directory, error) {
	dir, err := a.target.directory()
	return api.Directory{
		Path: dir, Online: !options.Offline,
		Open:    func() (*qm.Manager, error) { return a.openManager(dir, options) },
		Waiting: func() { a.notef("waiting for another process that has %s open", dir) },
	}, err
}

// withClient runs f on the queue manager. If this process has to open it, it dials nobody.
func (a *app) withClient(ctx context.Context, f func(*api.Client) error) error {
	return a.withClientFor(ctx, func(*api.Directory) {}, f)
}

// withClientFor is withClient for a command that needs more of a data directory.
func (a *app) withClientFor(ctx context.Context, adjust func(*api.Directory), f func(*api.Client) error) error {
	client, err := a.newClient(adjust)
	if err != nil {
		return err
	}
	err = f(client)
	if closeErr := client.Close(ctx); closeErr != nil && !errors.Is(err, closeErr) {
		return errors.Join(err, closeErr)
	}
	return err
}

func (a *app) newClient(adjust func(*api.Directory)) (*api.Client, error) {
	if a.target.remoteURL() != "" {
		return a.target.remote()
	}
	directory, err := a.dataDirectory(qm.Options{Offline: true, Logger: a.commandLogger()})
	if err != nil {
		return nil, err
	}
	adjust(&directory)
	return directory.Client(), nil
}

// onClient makes a command's RunE of a function that needs the queue manager.
func (a *app) onClient(f func(ctx context.Context, c *api.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.withClient(cmd.Context(), func(c *api.Client) error { return f(cmd.Context(), c, args) })
	}
}

// completionPatience keeps a busy queue manager from freezing a shell.
var completionPatience = 2 * time.Second

// completeQueues offers queue names for the first n arguments. Completion makes no directory.
func (a *app) completeQueues(n int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		dir, _ := a.target.directory() // with a server there is none
		if _, err := os.Stat(dir); len(args) >= n || err != nil && a.target.remoteURL() == "" {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		_ = a.withClient(ctx, func(c *api.Client) error { // a shell has no place for an error
			queues, err := c.Queues(ctx)
			for _, q := range queues {
				names = append(names, shortName(q.Name))
			}
			return err
		})
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
	}
}

// shortName is a queue's name as it is typed.
func shortName(name string) string { return strings.TrimPrefix(name, `private$\`) }
