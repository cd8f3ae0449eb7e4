package cli

import (
	"cmp"
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/internal/pgstore"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/pfx"
	"github.com/msmq/msmq/wire"
)

func init() { register((*app).keyCommand) }

func (a *app) keyCommand() *cobra.Command {
	cmd := group(&cobra.Command{
		Use:   "key",
		Short: "Make, import, export and trust keys for signed and encrypted messages",
		Long: `Make, import, export and trust keys for signed and encrypted messages.

A queue manager has two keys. It signs with the "signing" key, whose certificate receivers trust. Others
encrypt for its "exchange" key. All are files in the folder "keys" of the data directory, and a running
server sees each change at once. With "msmq serve --store" they are in the database: run these commands
where the server is active.`,
		Example: `  msmq key make --name shop
  msmq key export signing > shop.pem
  msmq key list`,
	}, a.keyMake(), a.keyImport(), a.keyExport(), a.keyTrust(), a.keyForget(), a.keyList(), a.keySet())
	cmd.PersistentFlags().String("store", "", "work on the stopped queue manager in the PostgreSQL database at this `URL`")
	return cmd
}

// onKeyFolder makes a command's RunE of a function that needs the queue manager's folder of keys.
func (a *app) onKeyFolder(f func(folder *security.Folder, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		use := func(set files.Set) error { return f(security.FolderIn(set), args) }
		if url := cmd.Flag("store").Value.String(); url != "" {
			const instead = "run this without --store where the server is active"
			return a.withStoppedDatabase(cmd.Context(), url, instead, func(m *pgstore.Medium) error { return use(m.Files()) })
		}
		return a.withFiles(cmd.Context(), use)
	}
}

// recipientKey returns the exchange key that the data directory's queue manager has for a host, if any.
// It makes no directory.
func (a *app) recipientKey(host string) (key *rsa.PublicKey, _ error) {
	dir, noDirectory := a.target.directory()
	if noDirectory != nil {
		return nil, nil
	}
	local := *a
	local.target.dir = dir // whatever $MSMQ_SERVER says
	ctx, cancel := context.WithTimeout(context.Background(), claimPatience)
	defer cancel()
	err := local.withFiles(ctx, func(set files.Set) error {
		ring, err := security.FolderIn(set).Keyring()
		if err == nil {
			key = ring.Recipients[security.RecipientName(host)]
		}
		return err
	})
	return key, err
}

// onKeys is onKeyFolder for a function that needs the keys too.
func (a *app) onKeys(f func(folder *security.Folder, ring *security.Keyring, args []string) error) func(*cobra.Command, []string) error {
	return a.onKeyFolder(func(folder *security.Folder, args []string) error {
		ring, err := folder.Keyring()
		if err != nil {
			return err
		}
		return f(folder, ring, args)
	})
}

// The two keys of our own.
const (
	signingKey  = "signing"
	exchangeKey = "exchange"
)

func checkKeyUse(use string) error {
	if use != signingKey && use != exchangeKey {
		return misuse("%q is neither signing nor exchange", use)
	}
	return nil
}

func hasKey(ring *security.Keyring, use string) bool {
	return use == signingKey && ring.Signing.Key != nil || use == exchangeKey && ring.Exchange != nil
}

const replaceUsage = "replace a key that exists; an old exchange key is kept, and still decrypts"

func errKeyExists(use string) error {
	return fmt.Errorf("the %s key exists, and others may rely on it; --replace replaces it", use)
}

func (a *app) keyMake() *cobra.Command {
	cmd := &cobra.Command{
		Use: "make [signing|exchange]", Short: "Make a signing key with a self-signed certificate, an exchange key, or both",
		Args: arguments(0, 1), ValidArgsFunction: fixedWords(signingKey, exchangeKey),
	}
	name := cmd.Flags().String("name", "", "the certificate's common `name` (default: this machine's)")
	bits := cmd.Flags().Int("bits", 2048, "the size of the RSA keys")
	days := cmd.Flags().Uint16("days", 8*365, "how long the certificate is valid")
	replace := cmd.Flags().Bool("replace", false, replaceUsage)
	cmd.RunE = a.onKeys(func(folder *security.Folder, ring *security.Keyring, uses []string) error {
		if len(uses) == 0 {
			uses = []string{signingKey, exchangeKey}
		}
		if *days == 0 {
			return misuse("--days must be above 0")
		}
		for _, use := range uses {
			if err := checkKeyUse(use); err != nil {
				return err
			} else if hasKey(ring, use) && !*replace {
				return errKeyExists(use)
			}
		}
		machine, _ := os.Hostname() // without a name, "msmq" serves
		for _, use := range uses {
			id, err := security.NewIdentity(cmp.Or(*name, machine, "msmq"), *bits, time.Duration(*days)*24*time.Hour)
			if err == nil && use == signingKey {
				err = folder.SetSigning(id)
			} else if err == nil {
				err = folder.SetExchange(id.Key)
			}
			if err != nil {
				return err
			}
		}
		return a.printKeys(folder, false, uses...)
	})
	return cmd
}

func (a *app) keyImport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import signing|exchange FILE...", Short: "Take a private key from PEM or PFX files",
		Long: `Take a private key from PEM or PFX files. A signing key needs its certificate, in the same file or a
second one. The password of a PFX file comes from $MSMQ_KEY_PASSWORD.`,
		Args: arguments(2, 3),
	}
	replace := cmd.Flags().Bool("replace", false, replaceUsage)
	cmd.RunE = a.onKeys(func(folder *security.Folder, ring *security.Keyring, args []string) error {
		use := args[0]
		if err := checkKeyUse(use); err != nil {
			return err
		} else if hasKey(ring, use) && !*replace {
			return errKeyExists(use)
		}
		var all security.Bundle
		for _, path := range args[1:] {
			b, err := pfx.ReadFile(path)
			if err != nil {
				return err
			}
			all.Private, all.Certificates = cmp.Or(all.Private, b.Private), append(all.Certificates, b.Certificates...)
		}
		if err := importKey(folder, ring, use, all); err != nil {
			return fmt.Errorf("%s: %w", args[1], err)
		}
		return a.printKeys(folder, false, use)
	})
	return cmd
}

func importKey(folder *security.Folder, ring *security.Keyring, use string, b security.Bundle) error {
	other := map[string]*rsa.PrivateKey{signingKey: ring.Exchange, exchangeKey: ring.Signing.Key}[use]
	switch {
	case b.Private == nil:
		return errors.New("there is no private key; for another host's certificate or key, use msmq key trust")
	case other != nil && other.Equal(b.Private):
		return errors.New("one key must not both sign and decrypt, since its answers to bad ciphertext could be used to forge signatures")
	case use == exchangeKey:
		return folder.SetExchange(b.Private)
	}
	id, err := b.Identity()
	if err != nil {
		return err
	}
	return folder.SetSigning(id)
}

func (a *app) keyExport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export signing|exchange", Short: "Print the signing certificate or the public exchange key, for other hosts, as PEM",
		Args: arguments(1, 1), ValidArgsFunction: fixedWords(signingKey, exchangeKey),
	}
	private := cmd.Flags().Bool("private", false, "print the private key too, unencrypted, as for a backup or mqsniff --key")
	cmd.RunE = a.onKeys(func(_ *security.Folder, ring *security.Keyring, args []string) error {
		var b security.Bundle
		switch use := args[0]; {
		case checkKeyUse(use) != nil:
			return checkKeyUse(use)
		case !hasKey(ring, use):
			return fmt.Errorf("there is no %s key: run msmq key make %[1]s", use)
		case use == signingKey:
			b = security.Bundle{Private: ring.Signing.Key, Certificates: []*security.Certificate{ring.Signing.Certificate}}
		default:
			b = security.Bundle{Private: ring.Exchange, Public: &ring.Exchange.PublicKey}
		}
		if !*private {
			b.Private = nil
		}
		_, err := a.stdout.Write(b.PEM())
		return err
	})
	return cmd
}

func (a *app) keyTrust() *cobra.Command {
	cmd := &cobra.Command{
		Use: "trust (--sender NAME | --recipient HOST) FILE", Short: "Trust a sender's certificate, or a receiver's exchange key",
		Long: `Trust a sender's certificate, or a receiver's exchange key.

Messages signed with a sender's certificate arrive authenticated, and "msmq queue update --allow-sender"
takes its name. "msmq send --encrypt" uses the recipient's key for the host in a direct format name, or
for the GUID of the queue manager. The file is PEM, DER, PFX or a PUBLICKEYBLOB; of a chain, only the
first certificate counts.`,
		Args: arguments(1, 1),
	}
	sender := cmd.Flags().String("sender", "", "the `name` to know this sender by")
	sid := cmd.Flags().String("sid", "", "the Windows user, as a `SID`, that the sender's certificate stands for")
	recipient := cmd.Flags().String("recipient", "", "the `host` name, address or queue manager GUID to encrypt for with this key")
	cmd.MarkFlagsOneRequired("sender", "recipient")
	cmd.MarkFlagsMutuallyExclusive("sender", "recipient")
	cmd.MarkFlagsMutuallyExclusive("sid", "recipient")
	cmd.RunE = a.onKeys(func(folder *security.Folder, _ *security.Keyring, args []string) error {
		b, err := pfx.ReadFile(args[0])
		switch {
		case err != nil:
			return err
		case cmd.Flags().Changed("recipient"):
			return folder.SetRecipient(*recipient, b.PublicKey())
		case len(b.Certificates) == 0:
			return fmt.Errorf("%s holds no certificate; a sender prints its own with msmq key export signing", args[0])
		}
		entry := security.Trusted{Name: *sender, Certificate: b.Certificates[0]}
		if *sid != "" {
			if entry.SID, err = wire.ParseSID(*sid); err != nil {
				return misuse("--sid: %w", err)
			}
		}
		if err := entry.Certificate.CheckTime(time.Now()); err != nil {
			a.notef("%v, so it authenticates nothing now", err)
		}
		return folder.Trust(entry)
	})
	return cmd
}

func (a *app) keyForget() *cobra.Command {
	return &cobra.Command{
		Use: "forget NAME", Short: "Stop trusting a sender or a recipient, or delete a retired exchange key",
		Args: arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		// Not onKeys, since a damaged file keeps the keyring from being read.
		RunE: a.onKeyFolder(func(folder *security.Folder, args []string) error { return folder.Forget(args[0]) }),
	}
}
