package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/pemfile"
)

// srmpSettings are those of MSMQ over HTTP, as they were typed.
type srmpSettings struct {
	Listen, URL, Cert, Key, ClientCA, CA string
}

func (s *srmpSettings) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.Listen, "srmp", "", "accept MSMQ messages over HTTP at this `ADDR:PORT`")
	flags.StringVar(&s.URL, "srmp-url", "", "the `URL` at which peers reach --srmp with their receipts, such as https://host:8443 (default: from --host and --srmp)")
	flags.StringVar(&s.Cert, "srmp-cert", "", "the PEM certificate `file` that makes --srmp HTTPS, and that servers get if they ask for one")
	flags.StringVar(&s.Key, "srmp-key", "", "the PEM key `file` for --srmp-cert")
	flags.StringVar(&s.ClientCA, "srmp-client-ca", "", "require of each sender a certificate from an authority in this PEM `file`")
	flags.StringVar(&s.CA, "srmp-ca", "", "verify HTTPS destinations against this PEM `file` (default: the system's authorities)")
}

// srmpListener is --srmp, checked. The zero value is off.
type srmpListener struct {
	address netip.AddrPort
	tls     *tls.Config
}

func (s *server) checkSRMP(context.Context) (err error) {
	given, outgoing := &s.settings.SRMP, new(tls.Config)
	switch {
	case (given.Cert == "") != (given.Key == ""):
		return misuse("--srmp-cert and --srmp-key go together")
	case given.Listen == "" && (given.URL != "" || given.ClientCA != ""):
		return misuse("--srmp-url and --srmp-client-ca go with --srmp")
	case given.ClientCA != "" && given.Cert == "":
		return misuse("--srmp-client-ca needs HTTPS: add --srmp-cert and --srmp-key")
	}
	if outgoing.RootCAs, err = loadAuthorities("--srmp-ca", given.CA); err != nil {
		return err
	}
	if s.options.SRMP.TLS = outgoing; given.Cert != "" {
		certificate, err := pemfile.KeyPair(given.Cert, given.Key)
		if err != nil {
			return fmt.Errorf("--srmp-cert and --srmp-key: %w", err)
		}
		outgoing.Certificates = []tls.Certificate{certificate}
		s.srmp.tls = &tls.Config{Certificates: outgoing.Certificates}
	}
	if given.ClientCA != "" {
		s.srmp.tls.ClientAuth = tls.RequireAndVerifyClientCert
		if s.srmp.tls.ClientCAs, err = loadAuthorities("--srmp-client-ca", given.ClientCA); err != nil {
			return err
		}
	}
	if given.Listen == "" {
		return nil
	}
	return s.checkSRMPAddress()
}

func (s *server) checkSRMPAddress() (err error) {
	given := &s.settings.SRMP
	if s.srmp.address, err = parseListen("--srmp", given.Listen); err != nil {
		return err
	}
	address, scheme := s.srmp.address.Addr(), "http://"
	switch {
	case !address.IsLoopback() && len(s.settings.Allow) == 0:
		return misuse("MSMQ has no login, so --srmp %s needs a list of who may post: add --allow 192.0.2.7,10.0.0.0/8 or --allow any", given.Listen)
	case s.srmp.address.Port() == 0:
		return misuse("--srmp needs a fixed port, since peers remember it for their receipts")
	case s.srmp.tls != nil:
		scheme = "https://"
	}
	host := address.String()
	if address.IsUnspecified() {
		host, _ = os.Hostname() // Validate refuses an empty one
	}
	s.options.SRMP.URL = cmp.Or(given.URL, scheme+net.JoinHostPort(cmp.Or(s.settings.Host, host), strconv.Itoa(int(s.srmp.address.Port()))))
	if err := s.options.SRMP.Validate(); err != nil {
		return misuse("--srmp-url: %w", err)
	}
	return nil
}

// loadAuthorities returns nil for no file.
func loadAuthorities(flag, path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := pemfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s: %s holds no PEM certificate", flag, path)
	}
	return pool, nil
}

func (s *server) openSRMP(context.Context) error {
	if !s.srmp.address.IsValid() {
		return nil
	}
	listener, err := net.Listen("tcp", s.srmp.address.String())
	if err != nil {
		return fmt.Errorf("--srmp: %w", err)
	}
	if s.srmp.tls != nil {
		listener = tls.NewListener(listener, s.srmp.tls)
	}
	s.log.Info("accepting SRMP", "address", listener.Addr().String(), "url", s.options.SRMP.URL)
	s.background("accepting SRMP", func(ctx context.Context) error { return s.manager.ServeSRMP(ctx, listener) })
	return nil
}
