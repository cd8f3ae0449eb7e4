// Package pgstore keeps a store's log in PostgreSQL, so that another host can take it over.
//
// One server at a time holds a queue manager's lease. Each change checks the holder's token in its own
// transaction, so safety rests on no clock. docs/failover.md describes the rest.
package pgstore

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// nameParameter, in the URL, tells the queue managers of one database apart.
const nameParameter = "queue_manager"

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// Place is a queue manager's name in a database.
type Place struct {
	name   string
	config *pgx.ConnConfig
}

// Parse reads a postgres:// URL. Its errors quote nothing of it, since any part may be a mistyped password.
func Parse(text string) (Place, error) {
	text = strings.TrimSpace(text)
	scheme, rest, _ := strings.Cut(text, "://")
	if !strings.EqualFold(scheme, "postgres") && !strings.EqualFold(scheme, "postgresql") {
		return Place{}, errors.New("the store is not a URL such as postgres://user@host/database")
	}
	base, rawQuery, _ := strings.Cut(rest, "?")
	query, err := url.ParseQuery(rawQuery)
	if at := strings.LastIndex(rest, "@"); err != nil || strings.ContainsAny(rest[:max(at, 0)], "@/?") || strings.Contains(rest, "#") {
		return Place{}, errors.New("the store's URL has a stray @ / ? # ; or %: percent-encode it, or put the password in $PGPASSWORD")
	}
	p := Place{name: strings.ToLower(query.Get(nameParameter))}
	if !query.Has(nameParameter) {
		p.name = "default"
	}
	if !validName.MatchString(p.name) || len(query[nameParameter]) > 1 {
		return Place{}, errors.New(nameParameter + " in the store's URL takes one name of up to 63 letters, digits, dots, dashes and underscores")
	}
	query.Del(nameParameter)

	parse := func() (err error) {
		p.config, err = pgx.ParseConfig("postgres://" + base + "?" + strings.ReplaceAll(query.Encode(), "+", "%20"))
		return err
	}
	if err = parse(); err == nil && !p.local() && !query.Has("sslmode") && os.Getenv("PGSSLMODE") == "" {
		query.Set("sslmode", "verify-full") // the usual default lets anyone on the way read the messages
		err = parse()
	}
	if file, ok := errors.AsType[*os.PathError](err); ok {
		return Place{}, fmt.Errorf("a file that the store's URL names: %w", file)
	} else if err != nil {
		return Place{}, errors.New("the store's URL is not valid: check its port and parameters, and percent-encode its password")
	}
	if p.config.ValidateConnect == nil {
		p.config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	p.config.RuntimeParams["application_name"] = cmp.Or(p.config.RuntimeParams["application_name"], "msmq "+p.name)
	return p, nil
}

// local reports whether every host is this machine.
func (p Place) local() bool {
	for _, to := range append([]*pgconn.FallbackConfig{{Host: p.config.Host}}, p.config.Fallbacks...) {
		address, _ := netip.ParseAddr(to.Host) // a name gives the zero address
		if !address.IsLoopback() && !strings.EqualFold(to.Host, "localhost") && !strings.HasPrefix(to.Host, "/") {
			return false
		}
	}
	return true
}

// String names the place without its user and password.
func (p Place) String() string {
	c := p.config
	return fmt.Sprintf("postgres://%s/%s?%s=%s", net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), cmp.Or(c.Database, c.User), nameParameter, p.name)
}
