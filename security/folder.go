package security

import (
	"bytes"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/msmq/msmq/wire"
)

// FolderName is the folder of keys within a data directory.
const FolderName = "keys"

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

const (
	// rereadAfter is how long an edit in place goes unnoticed. Adding, replacing or removing a file counts at once.
	rereadAfter = 5 * time.Second
	// clockGrain is the span within which two changes may give a folder the same time.
	clockGrain = 50 * time.Millisecond
)

// Folder is a folder of keys, trusted certificates and settings. Any process may change it while others
// read it. One that does not exist is empty.
type Folder struct {
	path string

	mu      sync.Mutex
	ring    *Keyring
	changed time.Time // of the folder, when ring was read
	read    time.Time
}

// NewFolder names a folder. It reads nothing yet.
func NewFolder(path string) *Folder { return &Folder{path: path} }

// Keyring returns what the folder holds now. While that stays the same it costs one system call.
func (f *Folder) Keyring() (*Keyring, error) {
	now := time.Now()
	info, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return new(Keyring), nil
	} else if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ring == nil || !info.ModTime().Equal(f.changed) || f.read.Sub(f.changed).Abs() < clockGrain || now.Sub(f.read) > rereadAfter {
		f.ring, err = f.load()
		f.changed, f.read = info.ModTime(), now
	}
	return f.ring, err
}

func (f *Folder) load() (*Keyring, error) {
	entries, err := os.ReadDir(f.path)
	if err != nil {
		return nil, err
	}
	k := &Keyring{Trusted: map[string]Trusted{}, Recipients: map[string]*rsa.PublicKey{}}
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if name != settingsFile && !strings.HasSuffix(name, pemSuffix) || strings.HasPrefix(name, ".") {
			continue
		}
		path := filepath.Join(f.path, entry.Name())
		data, err := os.ReadFile(path)
		if err == nil {
			err = k.add(name, data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // it may have been removed just now
			return nil, fmt.Errorf("%s: %w", path, err)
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
