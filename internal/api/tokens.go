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
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/msmq/msmq/internal/files"
)

const (
	// TokenFile, in the data directory, holds the first token, which may do everything.
	TokenFile  = files.Token
	grantsFile = files.Grants
	firstName  = "first"

	minTokenLength = 16
	maxTokens      = 1000
)

var tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Tokens are the bearer tokens of a queue manager. Only the process that has it open may use them.
type Tokens struct {
	set files.Set
	dir files.Dir // where people look for the first token, even if the set is elsewhere

	// changing is held while the set is used, which may wait for a database. Requests need only mu.
	changing sync.Mutex
	loaded   bool

	mu     sync.Mutex
	first  storedToken // after Enable
	stored []storedToken
}

type storedToken struct {
	Grant
	SHA256  string `json:"sha256"`
	revoked signal
}

// NewTokens returns the tokens in a set of files, for a data directory. It reads them when they are first needed.
func NewTokens(set files.Set, dir string) *Tokens { return &Tokens{set: set, dir: files.Dir(dir)} }

func hashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func newToken() string { return "msmq_" + rand.Text() }

// ReadToken returns the token in a file, without the white space around it.
func ReadToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	return trimToken(text), err
}

func trimToken(text []byte) string { return strings.TrimSpace(string(trimBOM(text))) }

// Enable reads all tokens. If the set has no first one, it gets the one in the data directory, or a new one.
func (t *Tokens) Enable() error {
	t.changing.Lock()
	defer t.changing.Unlock()
	from, kept := t.set, files.Has(t.set, TokenFile)
	if !kept {
		from = t.dir
	}
	text, err := from.Read(TokenFile)
	token := trimToken(text)
	if errors.Is(err, fs.ErrNotExist) {
		token, kept = newToken(), false
	} else if err != nil {
		return err
	}
	if len(token) < minTokenLength {
		return fmt.Errorf("the token in %s has fewer than %d characters; delete the file, or run msmq token revoke first, to get a new one", from.Path(TokenFile), minTokenLength)
	}
	if !kept {
		if err := t.set.Write(TokenFile, []byte(token+"\n")); err != nil {
			return err
		}
	}
	t.setFirst(token)
	return t.load()
}

func (t *Tokens) setFirst(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.first.SHA256 != "" {
		t.first.revoked.raise()
	}
	t.first = storedToken{Grant{Name: firstName}, hashToken(token), newSignal()}
}

// CopyFirst makes the data directory's TokenFile show the first token.
func (t *Tokens) CopyFirst() error {
	t.changing.Lock()
	defer t.changing.Unlock()
	text, err := t.set.Read(TokenFile)
	if shown, _ := t.dir.Read(TokenFile); err != nil || trimToken(shown) == trimToken(text) { // one that cannot be read is replaced
		return err
	}
	return t.dir.Write(TokenFile, text)
}

// renewFirst ends the first token, and makes another.
func (t *Tokens) renewFirst() error {
	t.changing.Lock()
	defer t.changing.Unlock()
	token := newToken()
	err := t.set.Write(TokenFile, []byte(token+"\n"))
	if err == nil {
		t.setFirst(token)
	}
	return err
}

func (t *Tokens) load() error {
	if t.loaded {
		return nil
	}
	var stored []storedToken
	text, err := t.set.Read(grantsFile)
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading %s: %w", t.set.Path(grantsFile), err)
	}
	for i := range stored {
		stored[i].revoked = newSignal()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stored, t.loaded = stored, true
	return nil
}

// grant compares hashes, so the time that it takes says nothing about a token.
func (t *Tokens) grant(token string) (storedToken, bool) {
	hash := hashToken(token)
	t.mu.Lock()
	defer t.mu.Unlock()
	if hash == t.first.SHA256 {
		return t.first, true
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
	t.changing.Lock()
	defer t.changing.Unlock()
	if err := t.load(); err != nil {
		return err
	}
	stored, err := change(slices.Clone(t.stored))
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(stored, "", "  ")
	if err == nil {
		err = t.set.Write(grantsFile, text)
	}
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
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
	s.Tokens.changing.Lock()
	err, list := s.Tokens.load(), []Grant{}
	for _, stored := range s.Tokens.stored {
		list = append(list, stored.Grant)
	}
	s.Tokens.changing.Unlock()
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
	isFirst := strings.EqualFold(name, firstName)
	var err error
	if isFirst {
		err = s.Tokens.renewFirst()
	} else {
		err = s.Tokens.update(func(stored []storedToken) ([]storedToken, error) {
			if !slices.ContainsFunc(stored, named(name)) {
				return nil, errNoToken.because("there is no token named %q", name)
			}
			return slices.DeleteFunc(stored, named(name)), nil
		})
	}
	if err != nil {
		return err
	}
	// Nobody else could end its leases, which may last for hours.
	s.leases.releaseAll(func(h *heldLease) bool { return strings.EqualFold(h.owner, name) })
	if isFirst {
		if err := s.Tokens.CopyFirst(); err != nil {
			return fmt.Errorf("the first token is revoked, but the new one is not in the data directory: %w", err)
		}
	}
	return c.done(nil)
}
