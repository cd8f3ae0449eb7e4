package api

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/msmq/msmq/internal/vfs"
)

const (
	// TokenFile, in the data directory, holds the first token, which may do everything.
	TokenFile  = "token"
	grantsFile = "tokens.json"
	firstName  = "first"

	minTokenLength = 16
	maxTokens      = 1000
)

var tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Tokens are the bearer tokens of a data directory. Only the process that has the directory open may use them.
type Tokens struct {
	dir string

	mu     sync.Mutex
	first  string // its hash, after Enable
	stored []storedToken
	loaded bool
}

type storedToken struct {
	Grant
	SHA256  string `json:"sha256"`
	revoked signal
}

// NewTokens returns the tokens of a directory. It reads them when they are first needed.
func NewTokens(dir string) *Tokens { return &Tokens{dir: dir} }

func hashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func newToken() string { return "msmq_" + rand.Text() }

// ReadToken returns the token in a file, without the white space around it.
func ReadToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	return strings.TrimSpace(string(trimBOM(text))), err
}

// Enable reads all tokens, and makes the first if its file is missing.
func (t *Tokens) Enable() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	path := filepath.Join(t.dir, TokenFile)
	token, err := ReadToken(path)
	if errors.Is(err, fs.ErrNotExist) {
		token = newToken()
		err = vfs.Replace(path, []byte(token+"\n"))
	}
	if err != nil {
		return err
	}
	if len(token) < minTokenLength {
		return fmt.Errorf("the token in %s has fewer than %d characters; delete the file to get a new one", path, minTokenLength)
	}
	t.first = hashToken(token)
	return t.load()
}

func (t *Tokens) load() error {
	if t.loaded {
		return nil
	}
	path := filepath.Join(t.dir, grantsFile)
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &t.stored)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	for i := range t.stored {
		t.stored[i].revoked = newSignal()
	}
	t.loaded = true
	return nil
}

// grant compares hashes, so the time that it takes says nothing about a token.
func (t *Tokens) grant(token string) (storedToken, bool) {
	hash := hashToken(token)
	t.mu.Lock()
	defer t.mu.Unlock()
	if hash == t.first {
		return storedToken{Grant: Grant{Name: firstName}}, true
	}
	for _, stored := range t.stored {
		if stored.SHA256 == hash {
			return stored, true
		}
	}
	return storedToken{}, false
}

// update saves what change makes of the list, and only then puts it in force.
func (t *Tokens) update(change func([]storedToken) ([]storedToken, error)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.load(); err != nil {
		return err
	}
	stored, err := change(slices.Clone(t.stored))
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(stored, "", "  ")
	if err == nil {
		err = vfs.Replace(filepath.Join(t.dir, grantsFile), text)
	}
	if err != nil {
		return err
	}
	for _, old := range t.stored {
		if !slices.ContainsFunc(stored, named(old.Name)) {
			old.revoked.raise()
		}
	}
	t.stored = stored
	return nil
}

func named(name string) func(storedToken) bool {
	return func(t storedToken) bool { return strings.EqualFold(t.Name, name) }
}

type tokenList struct {
	Tokens []Grant `json:"tokens"`
}

// Issued is a new token. Only its hash is kept, so it cannot be shown again.
type Issued struct {
	Grant
	Token string `json:"token"`
}

func (s *Server) listTokens(c *call) error {
	s.Tokens.mu.Lock()
	err, list := s.Tokens.load(), []Grant{}
	for _, stored := range s.Tokens.stored {
		list = append(list, stored.Grant)
	}
	s.Tokens.mu.Unlock()
	return reply(c, http.StatusOK, tokenList{list}, err)
}

func (s *Server) createToken(c *call) error {
	issued := Issued{Token: newToken()}
	if err := decodeBody(c, maxSettingsBody, &issued.Grant); err != nil {
		return err
	}
	if !tokenName.MatchString(issued.Name) {
		return errInvalid.because("the token name %q must be 1 to 64 letters, digits, dots, dashes or underscores, and start with a letter or digit", issued.Name)
	}
	if err := issued.checkQueues(); err != nil {
		return err
	}
	issued.Created = time.Now().UTC().Truncate(time.Second)
	err := s.Tokens.update(func(stored []storedToken) ([]storedToken, error) {
		if strings.EqualFold(issued.Name, firstName) || slices.ContainsFunc(stored, named(issued.Name)) {
			return nil, errExists.because("there is a token named %q already", issued.Name)
		}
		if len(stored) >= maxTokens {
			return nil, errLimit.because("there are %d tokens, which is the limit", maxTokens)
		}
		return append(stored, storedToken{issued.Grant, hashToken(issued.Token), newSignal()}), nil
	})
	return reply(c, http.StatusCreated, issued, err)
}

func (s *Server) revokeToken(c *call) error {
	name := c.request.PathValue("name")
	err := s.Tokens.update(func(stored []storedToken) ([]storedToken, error) {
		if strings.EqualFold(name, firstName) {
			return nil, errInvalid.because("to replace the first token, delete the file %q in the data directory and restart the server", TokenFile)
		}
		if !slices.ContainsFunc(stored, named(name)) {
			return nil, errNoToken.because("there is no token named %q", name)
		}
		return slices.DeleteFunc(stored, named(name)), nil
	})
	if err == nil { // nobody else could end its leases, which may last for hours
		s.leases.releaseAll(func(h *heldLease) bool { return strings.EqualFold(h.owner, name) })
	}
	return c.done(err)
}
