package security

import (
	"bytes"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/wire"
)

// FolderName is the folder of keys within a data directory.
const FolderName = files.KeyFolder

// The files of a Folder.
const (
	settingsFile    = "settings.json"
	signingFile     = "signing.pem"
	exchangeFile    = "exchange.pem"
	retiredPrefix   = "retired-"
	trustedPrefix   = "trusted-"
	recipientPrefix = "recipient-"
	pemSuffix       = ".pem"
)

// Folder is a folder of keys, trusted certificates and settings. Any process may change it while others
// read it. Adding, replacing or removing a file counts at once, and an edit in place within five seconds.
// One that does not exist is empty.
type Folder struct {
	set  files.Set
	name string
	ring files.Watched[*Keyring]
}

// NewFolder names a folder. It reads nothing yet.
func NewFolder(path string) *Folder { return newFolder(files.Dir(path), ".") }

// FolderIn is NewFolder for the other places where this module keeps a queue manager's files.
func FolderIn(set files.Set) *Folder { return newFolder(set, FolderName) }

func newFolder(set files.Set, name string) *Folder {
	f := &Folder{set: set, name: name}
	f.ring = files.Watched[*Keyring]{Set: set, Name: name, Load: f.load}
	return f
}

// Keyring returns what the folder holds now. While that stays the same it costs one system call.
func (f *Folder) Keyring() (*Keyring, error) {
	ring, err := f.ring.Get()
	if errors.Is(err, fs.ErrNotExist) {
		return new(Keyring), nil
	}
	return ring, err
}

func (f *Folder) load() (*Keyring, error) {
	names, err := f.set.List(f.name)
	if err != nil {
		return nil, err
	}
	k := &Keyring{Trusted: map[string]Trusted{}, Recipients: map[string]*rsa.PublicKey{}}
	for _, name := range names {
		file := strings.ToLower(path.Base(name))
		if file != settingsFile && !strings.HasSuffix(file, pemSuffix) {
			continue
		}
		data, err := f.set.Read(name)
		if err == nil {
			err = k.add(file, data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // it may have been removed just now
			return nil, fmt.Errorf("%s: %w", f.set.Path(name), err)
		}
	}
	return k, nil
}

var sidLine = regexp.MustCompile(`(?im)^\x{FEFF}?SID:[ \t]*(\S+)`)

func (k *Keyring) add(file string, data []byte) error {
	if file == settingsFile {
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
		decoder.DisallowUnknownFields()
		return decoder.Decode(&k.Settings)
	}
	b, err := ParseBundle(data)
	if err != nil {
		return err
	}
	switch {
	case file == signingFile:
		k.Signing, err = b.Identity()
	case b.Private == nil && (file == exchangeFile || strings.HasPrefix(file, retiredPrefix)):
		err = errors.New("there is no private key")
	case file == exchangeFile:
		k.Exchange = b.Private
	case strings.HasPrefix(file, retiredPrefix):
		k.Retired = append(k.Retired, b.Private)
	case strings.HasPrefix(file, recipientPrefix):
		k.Recipients[RecipientName(entryName(file, recipientPrefix))] = b.PublicKey()
	case strings.HasPrefix(file, trustedPrefix):
		entry := Trusted{Name: entryName(file, trustedPrefix)}
		if line := sidLine.FindSubmatch(data); line != nil {
			entry.SID, err = wire.ParseSID(string(line[1]))
		}
		for _, entry.Certificate = range b.Certificates {
			k.Trusted[entry.Certificate.Fingerprint()] = entry
		}
	}
	return err
}

// entryFile escapes a name, since an IPv6 address has colons and a host name may hold anything.
func entryFile(prefix, name string) string {
	return prefix + url.QueryEscape(strings.ToLower(name)) + pemSuffix
}

func entryName(file, prefix string) string {
	name := strings.TrimSuffix(strings.TrimPrefix(file, prefix), pemSuffix)
	if plain, err := url.QueryUnescape(name); err == nil {
		return plain
	}
	return name
}
