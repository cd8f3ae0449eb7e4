package cli

import (
	"cmp"
	"crypto/rsa"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/security"
)

// keyEntry is a line of key list.
type keyEntry struct {
	Kind        string    `json:"kind"`
	Name        string    `json:"name,omitempty"`
	Subject     string    `json:"subject,omitempty"`
	SID         string    `json:"sid,omitempty"`
	Bits        int       `json:"bits"`
	Expires     time.Time `json:"expires,omitzero"`
	Fingerprint string    `json:"sha256"` // of the certificate, or else of the key
}

func keyEntries(ring *security.Keyring) (entries []keyEntry) {
	certificate := func(kind, name, sid string, c *security.Certificate) {
		entries = append(entries, keyEntry{kind, name, c.Subject, sid, c.Key.N.BitLen(), c.NotAfter, c.Fingerprint()})
	}
	key := func(kind, name string, key *rsa.PublicKey) {
		entries = append(entries, keyEntry{Kind: kind, Name: name, Bits: key.N.BitLen(), Fingerprint: security.KeyFingerprint(key)})
	}
	if ring.Signing.Key != nil {
		certificate(signingKey, "", ring.Settings.SID, ring.Signing.Certificate)
	}
	if ring.Exchange != nil {
		key(exchangeKey, "", &ring.Exchange.PublicKey)
	}
	for _, old := range ring.Retired {
		key("retired", security.RetiredName(old), &old.PublicKey)
	}
	for _, t := range slices.SortedFunc(maps.Values(ring.Trusted), func(a, b security.Trusted) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), slices.Compare(a.Certificate.Raw, b.Certificate.Raw))
	}) {
		certificate("sender", t.Name, t.SID.String(), t.Certificate)
	}
	for _, name := range slices.Sorted(maps.Keys(ring.Recipients)) {
		key("recipient", name, ring.Recipients[name])
	}
	return entries
}

// printKeys lists the entries of some kinds, or of all.
func (a *app) printKeys(folder *security.Folder, asJSON bool, kinds ...string) error {
	ring, err := folder.Keyring()
	if err != nil {
		return err
	}
	entries := slices.DeleteFunc(keyEntries(ring), func(e keyEntry) bool { return kinds != nil && !slices.Contains(kinds, e.Kind) })
	if asJSON {
		return printJSON(a.stdout, entries...)
	}
	rows := [][]string{{"KIND", "NAME", "SUBJECT", "SID", "BITS", "EXPIRES", "SHA-256"}}
	for _, e := range entries {
		expires := "-"
		if !e.Expires.IsZero() {
			expires = e.Expires.Format(time.DateOnly)
		}
		rows = append(rows, []string{e.Kind, cmp.Or(e.Name, "-"), cmp.Or(e.Subject, "-"), cmp.Or(e.SID, "-"), strconv.Itoa(e.Bits), expires, e.Fingerprint})
	}
	return printTable(a.stdout, rows)
}

func (a *app) keyList() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List our keys, and the senders and recipients that we trust",
		Args: arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.onKeys(func(folder *security.Folder, _ *security.Keyring, _ []string) error {
		return a.printKeys(folder, *asJSON)
	})
	return cmd
}

func (a *app) keySet() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set", Short: "Change how we sign and what we accept, and print the settings",
		Example: "  msmq key set --sign-as sha256\n  msmq key set --refuse-v1",
		Args:    arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	var given security.Settings
	flags := cmd.Flags()
	signAs := flags.String("sign-as", "", "how to sign, and which variant to expect, by these `words`: "+security.SchemeWords+"; '' for the default")
	flags.StringVar(&given.SID, "sid", "", "the `SID` to put in signed messages: the user for whom a directory has our certificate")
	flags.BoolVar(&given.WeakHashes, "weak-hashes", false, "allow signatures with SHA-1 and MD5")
	flags.BoolVar(&given.WeakCiphers, "weak-ciphers", false, "decrypt RC4 and RC2")
	flags.BoolVar(&given.RefuseV1, "refuse-v1", false, "refuse MSMQ 1.0 signatures, which do not cover the destination")
	cmd.RunE = a.onKeys(func(folder *security.Folder, ring *security.Keyring, _ []string) error {
		if err := given.Scheme.UnmarshalText([]byte(*signAs)); err != nil {
			return misuse("--sign-as: %w", err)
		}
		old := ring.Settings
		s := security.Settings{
			Scheme:      *cmp.Or(ifChanged(cmd, "sign-as", &given.Scheme), &old.Scheme),
			SID:         *cmp.Or(ifChanged(cmd, "sid", &given.SID), &old.SID),
			WeakHashes:  *cmp.Or(ifChanged(cmd, "weak-hashes", &given.WeakHashes), &old.WeakHashes),
			WeakCiphers: *cmp.Or(ifChanged(cmd, "weak-ciphers", &given.WeakCiphers), &old.WeakCiphers),
			RefuseV1:    *cmp.Or(ifChanged(cmd, "refuse-v1", &given.RefuseV1), &old.RefuseV1),
		}
		if s != old {
			if err := folder.SetSettings(s); err != nil {
				return err
			}
		}
		return printTable(a.stdout, [][]string{
			{"sign-as", s.Scheme.String()}, {"sid", cmp.Or(s.SID, "-")}, {"weak-hashes", strconv.FormatBool(s.WeakHashes)},
			{"weak-ciphers", strconv.FormatBool(s.WeakCiphers)}, {"refuse-v1", strconv.FormatBool(s.RefuseV1)},
		})
	})
	return cmd
}
