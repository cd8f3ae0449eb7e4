package directory

import (
	"cmp"
	"slices"
	"strings"
)

// The limits of a Query.
const (
	DefaultPageSize = 100
	MaxPageSize     = 10_000
	MaxTerms        = 100     // restrictions, columns or sort keys
	MaxSorted       = 500_000 // queues, since sorting holds them all
)

// Comparison is how a Restriction compares.
type Comparison string

// The comparisons of MS-MQDMPR 3.1.7.1.20.
const (
	Equal          Comparison = "="
	NotEqual       Comparison = "!="
	Less           Comparison = "<"
	LessOrEqual    Comparison = "<="
	Greater        Comparison = ">"
	GreaterOrEqual Comparison = ">="
)

// outcomes says which of less, equal and greater each comparison accepts.
var outcomes = map[Comparison][3]bool{
	Equal: {1: true}, NotEqual: {0: true, 2: true}, Less: {0: true},
	LessOrEqual: {0: true, 1: true}, Greater: {2: true}, GreaterOrEqual: {1: true, 2: true},
}

// Restriction compares a property with a value (MQPROPERTYRESTRICTION). Text compares without regard to
// letter case, and has no wildcards.
type Restriction struct {
	Property   Property   `json:"property"`
	Comparison Comparison `json:"comparison"`
	Value      string     `json:"value"` // as [Queue.Text] writes it
}

// ParseRestriction reads text such as label=Orders or created>=2026-01-31.
func ParseRestriction(text string) (Restriction, error) {
	at := strings.IndexAny(text, "=!<>")
	if at < 0 {
		return Restriction{}, invalid("%.100q has no comparison, as in label=Orders or quota>=1000000", text)
	}
	end := at + 1
	if strings.HasPrefix(text[end:], "=") || strings.HasPrefix(text[at:], "<>") { // which must not pass for < and a value
		end++
	}
	r := Restriction{Property(strings.TrimSpace(text[:at])), Comparison(text[at:end]), strings.TrimSpace(text[end:])}
	_, err := r.compile()
	return r, err
}

// Operand returns the restriction's property in its usual spelling, and a Queue that has the value in it.
func (r Restriction) Operand() (Property, Queue, error) {
	t, err := r.compile()
	if err != nil {
		return "", Queue{}, err
	}
	return t.name, t.value, nil
}

type test struct {
	*column
	accepts [3]bool
	value   Queue
}

func (r Restriction) compile() (t test, err error) {
	if t.column, err = r.Property.column(); err != nil {
		return t, invalid("%w", err)
	}
	var known bool
	if t.accepts, known = outcomes[r.Comparison]; !known {
		return t, invalid("%.20q is not a comparison; there are =, !=, <, <=, > and >=", r.Comparison)
	}
	if err := t.parse(&t.value, r.Value); err != nil {
		return t, invalid("%s: %w", t.name, err)
	}
	return t, nil
}

// SortKey is one step of a sort order (MQSORTKEY).
type SortKey struct {
	Property   Property `json:"property"`
	Descending bool     `json:"descending,omitempty"`
}

// Query is the arguments of MQLocateBegin. The zero value finds every queue.
type Query struct {
	// Where lists what a queue must all meet.
	Where []Restriction `json:"where,omitempty"`
	// Columns, unless empty, are the only properties to return. Where and Sort may use others.
	Columns []Property `json:"columns,omitempty"`
	// Sort orders the queues, by its first key first. Without it they stream, in constant memory.
	Sort []SortKey `json:"sort,omitempty"`
	// PageSize is the most queues in a page. Zero is DefaultPageSize.
	PageSize int `json:"page_size,omitempty"`
	// Visible, if set, hides the queues that a caller may not know of. It sees all their properties.
	Visible func(Queue) bool `json:"-"`
}

// Validate reports what is wrong with the query.
func (q Query) Validate() error {
	_, err := q.compile()
	return err
}

// plan is a checked Query.
type plan struct {
	tests    []test
	columns  []*column
	order    []func(a, b *Queue) int
	pageSize int
	visible  func(Queue) bool
}

func (q Query) compile() (*plan, error) {
	if max(len(q.Where), len(q.Columns), len(q.Sort)) > MaxTerms {
		return nil, invalid("a query is limited to %d restrictions, and as many columns and sort keys", MaxTerms)
	}
	if q.PageSize < 0 || q.PageSize > MaxPageSize {
		return nil, invalid("the page size is %d, and must be from 1 to %d", q.PageSize, MaxPageSize)
	}
	p := &plan{pageSize: cmp.Or(q.PageSize, DefaultPageSize), visible: q.Visible}
	for _, r := range q.Where {
		t, err := r.compile()
		if err != nil {
			return nil, err
		}
		p.tests = append(p.tests, t)
	}
	for _, property := range q.Columns {
		c, err := property.column()
		if err != nil {
			return nil, invalid("%w", err)
		}
		p.columns = append(p.columns, c)
	}
	for _, key := range q.Sort {
		c, err := key.Property.column()
		if err != nil {
			return nil, invalid("%w", err)
		}
		compare := c.compare
		if key.Descending {
			compare = func(a, b *Queue) int { return c.compare(b, a) }
		}
		p.order = append(p.order, compare)
	}
	return p, nil
}

func (p *plan) matches(q *Queue) bool {
	for i := range p.tests {
		if t := &p.tests[i]; !t.accepts[1+t.compare(q, &t.value)] {
			return false
		}
	}
	return p.visible == nil || p.visible(*q)
}

func (p *plan) sort(queues []*Queue) {
	slices.SortStableFunc(queues, func(a, b *Queue) int {
		for _, compare := range p.order {
			if order := compare(a, b); order != 0 {
				return order
			}
		}
		return 0
	})
}

func (p *plan) project(queues []*Queue) []Queue {
	page := make([]Queue, len(queues))
	for i, q := range queues {
		if len(p.columns) == 0 {
			page[i] = *q
		}
		for _, c := range p.columns {
			c.copy(&page[i], q)
		}
	}
	return page
}
