package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/directory/ldap"
	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/internal/pemfile"
	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/wire"
)

func init() { register((*app).directoryCommand) }

const (
	ldapPasswordVariable = "MSMQ_LDAP_PASSWORD"
	maxPasswordFile      = 4096
)

func (a *app) directoryCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "directory",
		Short: "Use Active Directory to find queues, keys and certificates, and publish ours there",
		Long: `Use Active Directory to find queues, keys and certificates, and publish ours there.

Without a server, list other hosts' queues in the file ` + directory.FileName + ` in the data directory:

  [queue app01\orders]
  id = 0b7c3c1e-52a4-4f0b-9d57-3f1c5a8e2d10
  label = Orders

A running server takes up changes to the file and the settings at once. With "msmq serve --store" both
are in the database: run these commands where the server is active, and give it the file with "import".`,
	}, a.directorySet(), a.directoryShow(), a.directoryUnset(), a.directoryJoin(), a.directoryPublish(), a.directoryRegister(),
		a.directoryImport(), a.directoryExport())
}

// onFiles makes a command's RunE of a function that needs the queue manager's files.
func (a *app) onFiles(f func(ctx context.Context, set files.Set, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.withFiles(cmd.Context(), func(set files.Set) error { return f(cmd.Context(), set, args) })
	}
}

// onLDAP is onFiles for a function that needs the LDAP server too.
func (a *app) onLDAP(f func(ctx context.Context, set files.Set, settings ldap.Settings, source *ldap.Source, args []string) error) func(*cobra.Command, []string) error {
	return a.onFiles(func(ctx context.Context, set files.Set, args []string) error {
		settings, err := ldap.ReadSettingsIn(set)
		if err != nil {
			return err
		}
		source, err := ldap.New(settings)
		if err != nil {
			return err
		}
		return errors.Join(f(ctx, set, settings, source, args), source.Rest())
	})
}

func (a *app) directorySet() *cobra.Command {
	var settings ldap.Settings
	var passwordFile, authorities string
	cmd := &cobra.Command{
		Use: "set SERVER...", Short: "Name the domain's LDAP servers and an account", Args: arguments(1, 16), ValidArgsFunction: cobra.NoFileCompletions,
		Long: `Name the domain's LDAP servers and an account. The settings are tried before they are kept.

A SERVER is a host, ldaps://HOST[:PORT], or ldap://HOST[:PORT] for StartTLS. The password comes from
--password-file or $` + ldapPasswordVariable + `, and is kept unencrypted: in the data directory for its
owner alone, or in the database of "msmq serve --store".`,
		Example: "  msmq directory set dc1.example.com dc2.example.com --user msmq@example.com --password-file secret.txt --ldap-ca ca.pem",
	}
	flags := cmd.Flags()
	flags.StringVar(&settings.User, "user", "", "the `account`, as NAME@DOMAIN")
	flags.StringVar(&passwordFile, "password-file", "", "read its password from this `file`; - is standard input")
	flags.StringVar(&authorities, "ldap-ca", "", "trust the PEM certificates in this `file` (default: the system's)")
	flags.StringVar(&settings.Base, "base", "", "search under this distinguished `name` (default: the server's domain)")
	flags.BoolVar(&settings.NoTLS, "no-tls", false, "let ldap:// carry the password and all answers unprotected")
	cmd.RunE = a.onFiles(func(ctx context.Context, set files.Set, args []string) (err error) {
		if settings.Password, err = a.readLDAPPassword(ctx, passwordFile); err != nil {
			return err
		}
		if authorities != "" {
			pem, err := pemfile.Read(authorities)
			if err != nil {
				return err
			}
			settings.Authorities = cmp.Or(string(pem), "\n") // an empty file must not mean the system's
		}
		settings.Servers = args
		source, err := ldap.New(settings)
		if err != nil {
			return misuse("%w", err)
		}
		if _, err = source.Check(ctx); err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
		return errors.Join(settings.SaveIn(set), source.Rest())
	})
	return cmd
}

func (a *app) readLDAPPassword(ctx context.Context, file string) (ldap.Password, error) {
	from := a.stdin
	switch password := os.Getenv(ldapPasswordVariable); {
	case file == "" && password == "":
		return "", misuse("give the password with --password-file or $%s", ldapPasswordVariable)
	case file == "":
		return ldap.Password(password), nil
	case file != "-":
		f, err := os.Open(file)
		if err != nil { // the name is left out, since it may be the password itself
			return "", fmt.Errorf("--password-file: %w", errors.Unwrap(err))
		}
		defer f.Close()
		from = f
	}
	text, err := interruptible(ctx, func() ([]byte, error) {
		return io.ReadAll(transform.NewReader(io.LimitReader(from, maxPasswordFile), unicode.BOMOverride(transform.Nop)))
	})
	return ldap.Password(strings.TrimRight(string(text), "\r\n")), err
}

func (a *app) directoryShow() *cobra.Command {
	return &cobra.Command{
		Use: "show", Short: "Show the LDAP settings, and try them", Args: arguments(0, 0), Example: "  msmq directory show",
		RunE: a.onLDAP(func(ctx context.Context, _ files.Set, s ldap.Settings, source *ldap.Source, _ []string) error {
			base, err := source.Check(ctx)
			rows := [][]string{{"servers", strings.Join(s.Servers, ", ")}, {"user", s.User}, {"base", cmp.Or(base, s.Base)}}
			if s.NoTLS {
				rows = append(rows, []string{"tls", "off for ldap://"})
			}
			return errors.Join(printTable(a.stdout, rows), err)
		}),
	}
}

func (a *app) directoryUnset() *cobra.Command {
	return &cobra.Command{
		Use: "unset", Short: "Stop using LDAP, and forget the password and cached answers", Args: arguments(0, 0), Example: "  msmq directory unset",
		RunE: a.onFiles(func(_ context.Context, set files.Set, _ []string) error {
			dir, err := a.target.directory()
			if err != nil {
				return err
			}
			return errors.Join(set.Remove(ldap.SettingsFile), ldap.RemoveAnswers(dir))
		}),
	}
}

func (a *app) directoryJoin() *cobra.Command {
	var takeOver bool
	cmd := &cobra.Command{
		Use: "join HOST", Short: "Enter this queue manager in the directory, so that its queues can be published", Args: arguments(1, 1),
		Long: `Enter this queue manager in the directory under HOST, the DNS name at which others reach it.

Active Directory chooses a queue manager's GUID, and a data directory keeps the one that it started with.
So on a new data directory run "directory set" and "directory join" before any command that makes a queue.
For a queue manager in a database, do that first, and then "msmq store migrate --to".`,
		Example: "  msmq directory join linux01.example.com", ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().BoolVar(&takeOver, "take-over", false, "become the queue manager that the directory has for HOST, which must have stopped for good")
	cmd.RunE = a.onLDAP(func(ctx context.Context, _ files.Set, _ ldap.Settings, source *ldap.Source, args []string) error {
		dir, err := a.target.directory()
		if err != nil {
			return err
		}
		own, err := a.existingID(ctx, dir)
		if err != nil {
			return err
		}
		id, err := source.Join(ctx, args[0], own)
		switch taken := errors.Is(err, ldap.ErrTaken); {
		case !own.IsZero() && (taken || errors.Is(err, ldap.ErrOwnID)):
			return fmt.Errorf("%w. This data directory is %s for good: join with a new one. Finding queues and sending need no join", err, own)
		case taken && !takeOver:
			return fmt.Errorf("%w; to replace it, add --take-over", err)
		case err != nil && !taken:
			return err
		}
		if own.IsZero() {
			manager, err := a.openManager(dir, qm.Options{ID: id, Offline: true})
			if err != nil {
				return err
			}
			if err := manager.Close(); err != nil {
				return err
			}
		}
		fmt.Fprintln(a.stdout, "joined as queue manager", id)
		return a.withClient(ctx, func(c *api.Client) error { return a.publish(ctx, c, false) })
	})
	return cmd
}

// existingID returns the queue manager's GUID, or zero if the data directory has none yet.
func (a *app) existingID(ctx context.Context, dir string) (id wire.GUID, err error) {
	medium, err := store.OpenExistingDir(dir)
	if errors.Is(err, store.ErrNoStore) {
		return id, nil
	} else if err == nil {
		_ = medium.Close() // nothing was written
	}
	err = a.withClient(ctx, func(c *api.Client) error {
		stats, err := c.Stats(ctx)
		id = stats.ID
		return err
	})
	return id, err
}

func (a *app) directoryPublish() *cobra.Command {
	var prune bool
	cmd := &cobra.Command{
		Use: "publish", Short: "Bring the directory up to date with our public queues and exchange key", Args: arguments(0, 0),
		Long: `Bring the directory up to date with our public queues and exchange key.

After "directory join", creating, updating and deleting a public queue do this by themselves.`,
		Example: "  msmq directory publish\n  msmq directory publish --prune",
		RunE:    a.onClient(func(ctx context.Context, c *api.Client, _ []string) error { return a.publish(ctx, c, prune) }),
	}
	cmd.Flags().BoolVar(&prune, "prune", false, "also remove this host's queues from the directory that do not exist here")
	return cmd
}

func (a *app) publish(ctx context.Context, c *api.Client, prune bool) error {
	done, err := c.Publish(ctx, prune)
	if err != nil {
		return err
	}
	text := "published " + counted(done.Queues, "queue")
	if done.Key {
		text += " and the exchange key"
	}
	if prune {
		text += "; removed " + counted(len(done.Strays), "queue")
	} else if len(done.Strays) > 0 {
		a.notef("the directory has queues for this host that do not exist here: %.500s. Create them, or run msmq directory publish --prune", strings.Join(done.Strays, ", "))
	}
	_, err = fmt.Fprintln(a.stdout, text)
	return err
}

func (a *app) directoryRegister() *cobra.Command {
	return &cobra.Command{
		Use: "register [ACCOUNT]", Short: "Register our signing certificate for an account, and sign as that account", Args: arguments(0, 1),
		Long: `Register our signing certificate for an account, and put that account's SID in signed messages.
Receivers in the domain then take them as authenticated. The default account is that of "directory set".`,
		Example: "  msmq directory register\n  msmq directory register billing@example.com", ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.onLDAP(func(ctx context.Context, set files.Set, s ldap.Settings, source *ldap.Source, args []string) error {
			folder := security.FolderIn(set)
			ring, err := folder.Keyring()
			if err != nil {
				return err
			}
			if ring.Signing.Key == nil {
				return errors.New("there is no signing key: run msmq key make, or msmq key import")
			}
			sid, err := source.Register(ctx, append(args, s.User)[0], ring.Signing.Certificate.Raw)
			if err != nil {
				return err
			}
			settings := ring.Settings
			settings.SID = sid.String()
			if err := folder.SetSettings(settings); err != nil {
				return err
			}
			_, err = fmt.Fprintln(a.stdout, "registered for", sid)
			return err
		}),
	}
}
