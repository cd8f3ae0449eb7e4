package ldap

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"reflect"
	"strings"
	"sync"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/internal/files"
)

// SettingsFile holds the Settings within a data directory.
const SettingsFile = files.LDAP

const cachePrefix = "ldap-cache-"

// Password is text that does not print.
type Password string

// Format implements fmt.Formatter.
func (Password) Format(f fmt.State, _ rune) { fmt.Fprint(f, "(hidden)") }

// Settings say how to reach Active Directory.
type Settings struct {
	// Servers are tried in turn. Each is a host, ldaps://host[:port], or ldap://host[:port] for StartTLS.
	Servers []string `json:"servers"`
	// Base is where searches start. The default is the server's own domain.
	Base string `json:"base,omitempty"`
	// User is name@domain, DOMAIN\name or a distinguished name. Its rights decide what is seen.
	User     string   `json:"user"`
	Password Password `json:"password"`
	// Authorities are the PEM certificates to trust. The default is the system's.
	Authorities string `json:"authorities,omitempty"`
	// NoTLS leaves out StartTLS. The password, and the keys that we then trust, cross the network unprotected.
	NoTLS bool `json:"no_tls,omitempty"`
}

func (s Settings) check() (servers []*url.URL, roots *x509.CertPool, _ error) {
	for _, server := range s.Servers {
		if !strings.Contains(server, "://") {
			server = "ldaps://" + server
		}
		// The text is not shown, because it may hold a password.
		u, err := url.Parse(server)
		if err != nil || u.Scheme != "ldap" && u.Scheme != "ldaps" || u.Hostname() == "" || u.User != nil || len(u.Path) > 1 || u.RawQuery != "" {
			return nil, nil, errors.New("a server is HOST, ldaps://HOST[:PORT] or ldap://HOST[:PORT], with no user, password or path")
		}
		servers = append(servers, u)
	}
	if len(servers) == 0 || s.User == "" || s.Password == "" { // an empty password would bind as nobody
		return nil, nil, errors.New("an LDAP server, a user and a password are all needed")
	}
	if s.Authorities != "" {
		if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM([]byte(s.Authorities)) {
			return nil, nil, errors.New("the certificate authorities hold no PEM certificate")
		}
	}
	return servers, roots, nil
}

// ReadSettings reads those of a data directory. With none, the error is directory.ErrNoDirectory.
func ReadSettings(dir string) (Settings, error) { return ReadSettingsIn(files.Dir(dir)) }

// ReadSettingsIn is ReadSettings for the other places where this module keeps a queue manager's files.
func ReadSettingsIn(set files.Set) (s Settings, _ error) {
	data, err := set.Read(SettingsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("%w for LDAP: there is no %s; run msmq directory set", directory.ErrNoDirectory, set.Path(SettingsFile))
	}
	if err == nil && json.Unmarshal(data, &s) != nil { // its message could quote the password
		err = fmt.Errorf("%s is damaged; run msmq directory set again", set.Path(SettingsFile))
	}
	return s, err
}

// Save writes the settings in a data directory, where only their owner can read them.
func (s Settings) Save(dir string) error { return s.SaveIn(files.Dir(dir)) }

// SaveIn is Save for the other places where this module keeps a queue manager's files.
func (s Settings) SaveIn(set files.Set) error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return set.Write(SettingsFile, append(data, '\n'))
}

// RemoveAnswers removes the answers that were cached in a data directory, under any settings.
func RemoveAnswers(dir string) error {
	set := files.Dir(dir)
	names, err := set.List(".")
	for _, name := range names {
		if strings.HasPrefix(name, cachePrefix) {
			err = errors.Join(err, set.Remove(name))
		}
	}
	return err
}

// cacheFile differs for each server and user, since one's answers are not another's.
func (s Settings) cacheFile() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", s.Servers, s.Base, s.User))
	return fmt.Sprintf("%s%x.json", cachePrefix, sum[:6])
}

// InFolder returns the Directory of a data directory: its directory.FileName, and then the server in its
// SettingsFile, each while it exists. Changes to either count at once.
func InFolder(dir string) *directory.Directory { return In(files.Dir(dir), dir) }

// In is InFolder for the other places where this module keeps a queue manager's files. Answers are cached in dir.
func In(set files.Set, dir string) *directory.Directory {
	f := &folder{dir: dir, file: directory.FileIn(set)}
	f.settings = files.Watched[Settings]{Set: set, Name: SettingsFile, Load: func() (Settings, error) { return ReadSettingsIn(set) }}
	return directory.Changing(f.sources)
}

type folder struct {
	dir      string
	file     *directory.File
	settings files.Watched[Settings]

	mu     sync.Mutex
	inUse  Settings
	server *directory.Cache
}

func (f *folder) sources() ([]directory.Source, error) {
	sources, _ := f.file.IfPresent() // it fails only when it is read
	settings, err := f.settings.Get()
	if errors.Is(err, fs.ErrNotExist) {
		return sources, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", directory.ErrOffline, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.server == nil || !reflect.DeepEqual(settings, f.inUse) {
		source, err := New(settings)
		if err != nil {
			return nil, fmt.Errorf("%w: %s: %w", directory.ErrOffline, f.settings.Set.Path(SettingsFile), err)
		}
		if f.server != nil {
			_ = f.server.Rest() // unsaved answers can be asked again
		}
		f.inUse, f.server = settings, directory.NewCache(source, filepath.Join(f.dir, settings.cacheFile()))
	}
	return append(sources, f.server), nil
}
