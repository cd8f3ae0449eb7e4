package bridge

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/msmq/msmq/internal/pemfile"
)

const (
	dialTimeout = 15 * time.Second
	idleTimeout = 30 * time.Second // of a broker that sends not even heartbeats
)

// Broker says where a broker is, and how to log in.
type Broker struct {
	URL         string // amqp://host:port or amqps://host:port, which may hold user:password@
	VirtualHost string // of RabbitMQ

	User, PasswordFile string
	// ClearPassword lets a password leave this machine without TLS.
	ClearPassword bool

	CA, Cert, Key string // PEM files
}

// endpoint is a Broker that has been checked, with its files read.
type endpoint struct {
	url     string // without the login
	options amqp.ConnOptions
}

func (e *endpoint) secure() bool { return e.options.TLSConfig != nil }

func (b *Broker) prepare() (*endpoint, error) {
	// No error here may quote the URL: a mistyped one has its password in any part.
	u, err := url.Parse(b.URL)
	if err != nil || u.Scheme != "amqp" && u.Scheme != "amqps" || u.Hostname() == "" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return nil, errors.New("broker must be amqp://HOST[:PORT] or amqps://HOST[:PORT] with no path, and any user and password in it percent-encoded")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("the port in broker must be from 1 to 65535")
	}
	e := &endpoint{url: u.Scheme + "://" + u.Host, options: amqp.ConnOptions{IdleTimeout: idleTimeout}}
	if b.VirtualHost != "" {
		e.options.HostName = "vhost:" + b.VirtualHost
	}
	if u.Scheme == "amqps" {
		if e.options.TLSConfig, err = b.tls(u.Hostname()); err != nil {
			return nil, err
		}
	} else if b.CA+b.Cert+b.Key != "" {
		return nil, errors.New("ca, cert and key need an amqps:// broker")
	}
	e.options.SASLType, err = b.login(u)
	return e, err
}

func (b *Broker) tls(host string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host}
	if b.CA != "" {
		text, err := pemfile.Read(b.CA)
		if err != nil {
			return nil, fmt.Errorf("ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("ca: %s holds no PEM certificate", b.CA)
		}
	}
	if (b.Cert == "") != (b.Key == "") {
		return nil, errors.New("cert and key go together")
	}
	if b.Cert != "" {
		certificate, err := pemfile.KeyPair(b.Cert, b.Key)
		if err != nil {
			return nil, fmt.Errorf("cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

func (b *Broker) login(u *url.URL) (amqp.SASLType, error) {
	user := cmp.Or(b.User, u.User.Username())
	password, inURL := u.User.Password()
	switch {
	case b.User != "" && u.User != nil, b.PasswordFile != "" && inURL:
		return nil, errors.New("the login is given twice: in broker, and in user or password_file")
	case (user != "") != (inURL || b.PasswordFile != ""):
		return nil, errors.New("user and password_file go together")
	case user == "" && b.Cert != "":
		return amqp.SASLTypeExternal(""), nil
	case user == "":
		return amqp.SASLTypeAnonymous(), nil
	case u.Scheme == "amqp" && !isLoopback(u.Hostname()) && !b.ClearPassword:
		return nil, errors.New("amqp:// would carry the password unencrypted beyond this machine: use amqps://, or set clear_password")
	}
	if b.PasswordFile != "" {
		text, err := os.ReadFile(b.PasswordFile)
		if err != nil { // the name is left out, in case it is the password itself
			return nil, fmt.Errorf("password_file cannot be read: %w", errors.Unwrap(err))
		}
		password = strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n")
	}
	if password == "" || strings.ContainsRune(password, 0) {
		return nil, errors.New("the password is empty, or is not saved as UTF-8")
	}
	return amqp.SASLTypePlain(user, password), nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// connection is an open connection with its one session.
type connection struct {
	*amqp.Conn
	session *amqp.Session
	secure  bool
}

// dial reads the files anew, so that a changed password or certificate needs no restart.
func (b *Broker) dial(ctx context.Context) (*connection, error) {
	e, err := b.prepare()
	if err != nil {
		return nil, err
	}
	conn, err := amqp.Dial(ctx, e.url, &e.options)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w%s", e.url, explain(err), b.hint(e, err))
	}
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("opening a session at %s: %w", e.url, explain(err))
	}
	return &connection{conn, session, e.secure()}, nil
}

// hint names the setting to look at, for the failures to which a broker gives no words.
func (b *Broker) hint(e *endpoint, err error) string {
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)
	switch {
	case strings.Contains(err.Error(), "auth failed with code 0x1"): // the library has no type for it
		return "the login was refused; check user and password"
	case hungUp && b.VirtualHost != "":
		return "; check vhost, and that the user may use it"
	case hungUp && !e.secure():
		return "; a TLS port needs amqps://"
	}
	return ""
}

func (c *connection) isRabbitMQ() bool { return c.Properties()["product"] == "RabbitMQ" }

// checkAddress refuses RabbitMQ's older forms. For most of them it creates a queue if there is none, and accepts
// durable messages into it, though a restart deletes that queue.
func (c *connection) checkAddress(address string) error {
	if !c.isRabbitMQ() || strings.HasPrefix(address, "/queues/") || strings.HasPrefix(address, "/exchanges/") {
		return nil
	}
	return errors.New("for this address RabbitMQ may create a queue that does not outlast its restart; write /queues/NAME or /exchanges/NAME/KEY")
}

// explain puts a broker's error in plain words, where the library prints a Go value.
func explain(err error) error {
	if remote := (*amqp.Error)(nil); errors.As(err, &remote) && remote != nil {
		return fmt.Errorf("the broker says %.100s: %.500s", remote.Condition, remote.Description)
	}
	return err
}
