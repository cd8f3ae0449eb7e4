package packet

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/msmq/msmq/wire"
)

// The limits on names, in UTF-16 units (MS-MQMQ 2.1.1).
const (
	MaxQueueName    = 124
	MaxSubqueueName = 32
	MaxHostName     = 256
)

const (
	privateWord = "private$"
	systemWord  = "system$"

	notInQueueName = `\;+,"`
)

// PathKind says which of a host's three name spaces a queue is in.
type PathKind uint8

// The kinds of QueuePath.
const (
	PathPrivate PathKind = iota // private$\name
	PathPublic                  // name
	PathSystem                  // system$;name
)

// QueuePath names a queue within its host.
type QueuePath struct {
	Kind     PathKind
	Name     string // "orders", or "deadletter" for system$;deadletter
	Subqueue string // what follows a semicolon, such as "journal"
}

// ParseQueuePath reads the part of a path name that follows the host. A bare name is therefore public.
func ParseQueuePath(s string) (QueuePath, error) {
	path, err := parseQueuePath(s, `\`)
	if err != nil {
		return QueuePath{}, fmt.Errorf("queue %s: %w", quote(s), err)
	}
	return path, nil
}

// parseQueuePath takes the characters that may follow private$.
func parseQueuePath(s, separators string) (QueuePath, error) {
	if name, ok := cutPrefixFold(s, systemWord+";"); ok {
		path := QueuePath{Kind: PathSystem, Name: name}
		return path, path.Validate()
	}
	path := QueuePath{Kind: PathPublic}
	if rest, ok := cutPrefixFold(s, privateWord); ok && rest != "" && strings.IndexByte(separators, rest[0]) >= 0 {
		path.Kind, s = PathPrivate, rest[1:]
	}
	var hasSubqueue bool
	if path.Name, path.Subqueue, hasSubqueue = strings.Cut(s, ";"); hasSubqueue && path.Subqueue == "" {
		return path, errors.New("the subqueue name is empty")
	}
	return path, path.Validate()
}

// Validate reports why MSMQ could not have a queue at p. It allows spaces and letters beyond ASCII, as Windows does.
func (p QueuePath) Validate() error {
	if p.Kind == PathPublic && (strings.EqualFold(p.Name, privateWord) || strings.EqualFold(p.Name, systemWord)) {
		return errors.New(`the queue name is missing: write private$\NAME or system$;NAME`)
	}
	if err := checkName("queue name", p.Name, MaxQueueName, notInQueueName); err != nil || p.Subqueue == "" {
		return err
	}
	return checkName("subqueue name", p.Subqueue, MaxSubqueueName, notInQueueName)
}

func checkName(what, name string, limit int, forbidden string) error {
	switch units, valid := wire.CountUTF16(name); {
	case units == 0:
		return fmt.Errorf("the %s is empty", what)
	case units > limit:
		return fmt.Errorf("the %s has %d characters, and the limit is %d", what, units, limit)
	case !valid:
		return fmt.Errorf("the %s is not valid UTF-8", what)
	}
	for _, r := range name {
		if unicode.IsControl(r) || strings.ContainsRune(forbidden, r) {
			return fmt.Errorf("the %s cannot hold %q", what, r)
		}
	}
	return nil
}

// String returns private$\name, name or system$;name, with any subqueue.
func (p QueuePath) String() string { return string(p.append(make([]byte, 0, 64), '\\')) }

// Key returns a string that is equal for two paths of the same queue, whatever their letter case.
func (p QueuePath) Key() string { return Fold(p.String()) }

// IsJournal reports whether p is the journal of another queue.
func (p QueuePath) IsJournal() bool { return strings.EqualFold(p.Subqueue, "journal") }

func (p QueuePath) append(dst []byte, separator byte) []byte {
	switch p.Kind {
	case PathPrivate:
		dst = append(append(dst, privateWord...), separator)
	case PathSystem:
		dst = append(dst, systemWord+";"...)
	}
	return appendSuffix(append(dst, p.Name...), ';', p.Subqueue)
}

// PathName names a queue by its host and path (MS-MQMQ 2.1.1).
type PathName struct {
	Host string // "." is this host
	Path QueuePath
}

// ParsePathName reads host\name, host\private$\name or host\system$;name. Without a host it gives ".", and a
// bare name is then a private queue: orders, private$\orders and .\private$\orders are the same.
func ParsePathName(s string) (PathName, error) {
	name, err := parsePathName(strings.TrimSpace(s))
	if err != nil {
		return PathName{}, fmt.Errorf("queue %s: %w", quote(s), err)
	}
	return name, nil
}

func parsePathName(s string) (PathName, error) {
	host, rest, hasHost := strings.Cut(s, `\`)
	if !hasHost || strings.EqualFold(host, privateWord) {
		path, err := parseQueuePath(s, `\`)
		if path.Kind == PathPublic {
			path.Kind = PathPrivate
		}
		return PathName{Host: ".", Path: path}, err
	}
	if strings.Contains(host, "=") {
		return PathName{}, errors.New("this is a format name, not a path name")
	}
	if err := checkHost(host); err != nil {
		return PathName{}, err
	}
	path, err := parseQueuePath(rest, `\`)
	return PathName{Host: host, Path: path}, err
}

func checkHost(host string) error { return checkName("host name", host, MaxHostName, `\/,;"[] `) }

func (p PathName) String() string { return p.Host + `\` + p.Path.String() }

// Key returns a string that is equal for two names that differ only in letter case.
func (p PathName) Key() string { return Fold(p.String()) }

// Fold returns the form in which names are compared. It goes through upper case first, because some
// capitals have two small forms.
func Fold(s string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, s)
}

func cutPrefixFold(s, prefix string) (string, bool) {
	if len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix) {
		return s[len(prefix):], true
	}
	return s, false
}

func appendSuffix(dst []byte, separator byte, suffix string) []byte {
	if suffix == "" {
		return dst
	}
	return append(append(dst, separator), suffix...)
}

// quote shows a name in an error: safe for a terminal, cut short, and with its backslashes single.
func quote(name string) string { return strings.ReplaceAll(fmt.Sprintf("%.200q", name), `\\`, `\`) }
