// Package ldap is the directory.Source for Active Directory, laid out as MS-MQDSSM says.
package ldap

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-ldap/ldap/v3"

	"github.com/msmq/msmq/directory"
)

const (
	// lookupTimeout bounds connecting and each small request, for which a sender may be waiting.
	lookupTimeout = 5 * time.Second
	// pageTimeout is Active Directory's own MaxQueryDuration.
	pageTimeout = 2 * time.Minute
	// pageSize is under its MaxPageSize of 1,000.
	pageSize = 500
)

// Source is one Active Directory domain. It is a directory.Source and a directory.Publisher.
type Source struct {
	settings Settings
	servers  []*url.URL
	roots    *x509.CertPool

	mu     sync.Mutex
	shared *conn // for lookups; each search has its own
}

// New checks the settings. It connects at the first question.
func New(settings Settings) (*Source, error) {
	servers, roots, err := settings.check()
	if err != nil {
		return nil, err
	}
	return &Source{settings: settings, servers: servers, roots: roots}, nil
}

// conn is a bound connection.
type conn struct {
	*ldap.Conn
	base string
}

func (s *Source) connect(ctx context.Context) (*conn, error) {
	var failures []error
	for _, server := range s.servers {
		c, err := s.connectTo(ctx, server)
		if err == nil {
			return c, nil
		}
		if ldap.IsErrorWithCode(err, ldap.LDAPResultInvalidCredentials) { // more tries would lock the account sooner
			return nil, fmt.Errorf("%w: %s refuses the user %s or its password", directory.ErrOffline, server.Host, s.settings.User)
		}
		failures = append(failures, fmt.Errorf("%s: %w", server.Host, err))
	}
	return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", directory.ErrOffline, errors.Join(failures...)))
}

func (s *Source) connectTo(ctx context.Context, server *url.URL) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	secure, port := server.Scheme == "ldaps", ldap.DefaultLdapPort
	if secure {
		port = ldap.DefaultLdapsPort
	}
	config := &tls.Config{ServerName: server.Hostname(), RootCAs: s.roots}
	dial := new(net.Dialer).DialContext
	if secure {
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	socket, err := dial(ctx, "tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), port)))
	if err != nil {
		return nil, fmt.Errorf("%v", err) //nolint:errorlint // our own deadline must not pass for the caller's
	}
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	c := &conn{Conn: ldap.NewConn(socket, secure), base: s.settings.Base}
	c.SetTimeout(lookupTimeout)
	c.Start()
	if !secure && !s.settings.NoTLS {
		err = c.StartTLS(config)
	}
	if err == nil {
		err = c.Bind(s.settings.User, string(s.settings.Password))
	}
	if err == nil {
		err = c.findBase()
	}
	if !stop() {
		err = fmt.Errorf("no answer within %v", lookupTimeout)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// findBase also makes sure of a given one, since under a wrong base every queue would seem missing.
func (c *conn) findBase() error {
	if c.base == "" {
		root, err := c.read("", "defaultNamingContext")
		if err != nil {
			return errors.New("the server names no domain, so it is not Active Directory")
		}
		c.base = root.GetEqualFoldAttributeValue("defaultNamingContext")
	}
	if _, err := c.read(c.base, attrGUID); err != nil || c.base == "" {
		return fmt.Errorf("the base %q does not exist, or the user may not read it", c.base)
	}
	return nil
}

// use runs f on the shared connection, and once more on a new one if the server had closed that.
func use[T any](ctx context.Context, s *Source, f func(*conn) (T, error)) (result T, err error) {
	for {
		c, fresh, err := s.connection(ctx)
		if err != nil {
			return result, err
		}
		result, err = f(c)
		closed := c.IsClosing()
		if errors.Is(err, directory.ErrOffline) && (closed || ldap.IsErrorWithCode(err, ldap.ErrorNetwork)) {
			c.Close()
			if closed && !fresh {
				continue
			}
		}
		return result, err
	}
}

func (s *Source) do(ctx context.Context, f func(*conn) error) error {
	_, err := use(ctx, s, func(c *conn) (struct{}, error) { return struct{}{}, f(c) })
	return err
}

func (s *Source) connection(ctx context.Context) (c *conn, fresh bool, err error) {
	s.mu.Lock()
	c = s.shared
	s.mu.Unlock()
	if c != nil && !c.IsClosing() {
		return c, false, ctx.Err()
	}
	// Outside the lock, or callers would wait out their timeouts one after another.
	if c, err = s.connect(ctx); err != nil {
		return nil, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shared != nil && !s.shared.IsClosing() {
		c.Close()
	} else {
		s.shared = c
	}
	return s.shared, true, nil
}

// Check connects, and returns the base of searches.
func (s *Source) Check(ctx context.Context) (base string, _ error) {
	return use(ctx, s, func(c *conn) (string, error) { return c.base, nil })
}

// Rest implements directory.Source.
func (s *Source) Rest() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shared != nil {
		s.shared.Close() // nothing is pending that could be lost
	}
	return nil
}

// classify follows MS-MQDSSM 2.2.6.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject):
		return directory.ErrNotFound
	case ldap.IsErrorAnyOf(err, ldap.LDAPResultInsufficientAccessRights, ldap.LDAPResultUnwillingToPerform, ldap.LDAPResultReferral,
		ldap.LDAPResultConstraintViolation, ldap.LDAPResultEntryAlreadyExists, ldap.LDAPResultObjectClassViolation,
		ldap.LDAPResultInvalidAttributeSyntax, ldap.LDAPResultInvalidDNSyntax, ldap.LDAPResultNamingViolation):
		return fmt.Errorf("the directory refuses: %w", err)
	}
	return fmt.Errorf("%w: %w", directory.ErrOffline, err)
}

func request(base string, scope int, filter string, attributes []string, controls ...ldap.Control) *ldap.SearchRequest {
	return ldap.NewSearchRequest(base, scope, ldap.NeverDerefAliases, 0, 0, false, filter, attributes, controls)
}

func (c *conn) one(base string, scope int, filter string, attributes []string) (*ldap.Entry, error) {
	result, err := c.Search(request(base, scope, filter, attributes))
	switch {
	case err != nil:
		return nil, classify(err)
	case len(result.Entries) == 0:
		return nil, directory.ErrNotFound
	case len(result.Entries) > 1:
		return nil, fmt.Errorf("%w: the name fits both %s and %s", directory.ErrInvalid, result.Entries[0].DN, result.Entries[1].DN)
	}
	return result.Entries[0], nil
}

func (c *conn) read(dn string, attributes ...string) (*ldap.Entry, error) {
	return c.one(dn, ldap.ScopeBaseObject, "(objectClass=*)", attributes)
}

// find returns the one object of a class that a filter picks.
func (c *conn) find(class, filter string, attributes ...string) (*ldap.Entry, error) {
	return c.one(c.base, ldap.ScopeWholeSubtree, "(&"+equal(attrClass, class)+filter+")", attributes)
}

func equal(attribute, value string) string { return term(attribute, "=", value) }

// term is the one place where a value enters a filter.
func term(attribute, comparison, value string) string {
	return "(" + attribute + comparison + ldap.EscapeFilter(value) + ")"
}

// child is the one place where a value enters a distinguished name. The server also wants = escaped.
func child(parent, name string) string {
	return "CN=" + strings.ReplaceAll(ldap.EscapeDN(name), "=", `\3D`) + "," + parent
}
