package ldap

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/wire"
)

// Search implements directory.Source. It holds one page at a time.
func (s *Source) Search(ctx context.Context, where []directory.Restriction) iter.Seq2[directory.Queue, error] {
	return s.search(ctx, "", where)
}

func (s *Source) search(ctx context.Context, under string, where []directory.Restriction) iter.Seq2[directory.Queue, error] {
	return func(yield func(directory.Queue, error) bool) {
		c, err := s.connect(ctx)
		if err == nil {
			defer c.Close() // which also frees the server's cursor
			defer context.AfterFunc(ctx, func() { c.Close() })()
			c.SetTimeout(pageTimeout)
			err = c.pages(cmp.Or(under, c.base), filterOf(where), yield)
		}
		if err != nil {
			yield(directory.Queue{}, cmp.Or(ctx.Err(), err))
		}
	}
}

func (c *conn) pages(base, filter string, yield func(directory.Queue, error) bool) error {
	paging := ldap.NewControlPaging(pageSize)
	for {
		result, err := c.Search(request(base, ldap.ScopeWholeSubtree, filter, queueAttributes, paging))
		if err != nil {
			return classify(err)
		}
		for _, entry := range result.Entries {
			q, err := ParseQueue(entry)
			if errors.Is(err, directory.ErrNotFound) {
				continue
			}
			if err != nil || !yield(q, nil) {
				return err
			}
		}
		next, ok := ldap.FindControl(result.Controls, ldap.ControlTypePaging).(*ldap.ControlPaging)
		if !ok || len(next.Cookie) == 0 {
			return nil
		}
		paging.SetCookie(next.Cookie)
	}
}

// filterOf has the server apply the restrictions on which it agrees with us. It would not match an absent
// attribute with its default, and it orders text, GUIDs and quotas in other ways.
func filterOf(where []directory.Restriction) string {
	terms := []string{equal(attrClass, classQueue)}
	for _, r := range where {
		property, value, err := r.Operand()
		equals := r.Comparison == directory.Equal
		switch {
		case err != nil:
		case equals && property == directory.Label && strings.TrimSpace(value.Label) != "" && isPlain(value.Label):
			terms = append(terms, equal(attrLabel, value.Label))
		case equals && property == directory.Type && !value.Type.IsZero():
			terms = append(terms, equal(attrType, string(value.Type[:])))
		case equals && property == directory.Instance:
			terms = append(terms, byGUID(value.Instance))
		case equals && property == directory.FormatName:
			terms = append(terms, byGUID(value.FormatName.GUID))
		case equals && value.Transactional:
			terms = append(terms, equal(attrTransactional, flagText(true)))
		case equals && value.Journal:
			terms = append(terms, equal(attrJournal, flagText(true)))
		case equals && value.Authenticate:
			terms = append(terms, equal(attrAuthenticate, flagText(true)))
		case property == directory.Created:
			terms = append(terms, timeTerm(attrCreated, r.Comparison, value.Created))
		case property == directory.Modified:
			terms = append(terms, timeTerm(attrModified, r.Comparison, value.Modified))
		}
	}
	return "(&" + strings.Join(terms, "") + ")"
}

// isPlain reports whether text is printable ASCII, whose letter case every server folds as we do.
func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// timeTerm widens a strict comparison, which LDAP lacks.
func timeTerm(attribute string, comparison directory.Comparison, t time.Time) string {
	if comparison == directory.NotEqual || t.Unix() <= 0 || t.Unix() > math.MaxInt32 {
		return ""
	}
	operator := strings.TrimSuffix(string(comparison), "=") + "="
	return term(attribute, operator, t.UTC().Truncate(time.Second).Format(timeLayout))
}

func byGUID(id wire.GUID) string { return equal(attrGUID, string(id[:])) }
