package directory

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

var errStopped = errors.New("the caller has enough")

// Locate finds public queues. Starting the loop is MQLocateBegin, each page is an MQLocateNext, and leaving
// the loop is MQLocateEnd. Pages are the caller's to keep, and none is empty. An error comes last, and means
// that the result is not complete.
//
// A queue manager gives its own queues, which then stand in for the sources' copies of them. With no
// sources and a nil own, the error is [ErrNoDirectory].
func (d *Directory) Locate(ctx context.Context, query Query, own []Queue) iter.Seq2[[]Queue, error] {
	return func(yield func([]Queue, error) bool) {
		if err := d.locate(ctx, query, own, yield); err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

func (d *Directory) locate(ctx context.Context, query Query, own []Queue, yield func([]Queue, error) bool) error {
	p, err := query.compile()
	if err != nil {
		return err
	}
	var held []*Queue
	flush := func() error {
		for page := range slices.Chunk(held, p.pageSize) {
			if !yield(p.project(page), nil) {
				return errStopped
			}
		}
		held = held[:0]
		return nil
	}
	err = d.scan(ctx, query.Where, own, func(q Queue) error {
		if q.FormatName = PublicName(q.Instance); !p.matches(&q) {
			return ctx.Err()
		}
		switch held = append(held, &q); {
		case len(p.order) == 0 && len(held) == p.pageSize:
			return flush()
		case len(held) > MaxSorted:
			return invalid("more than %d queues would have to be sorted; add a restriction, or do not sort", MaxSorted)
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	p.sort(held)
	return flush()
}

// scan visits each queue once. The last source, which may be large, is not remembered.
func (d *Directory) scan(ctx context.Context, where []Restriction, own []Queue, visit func(Queue) error) error {
	sources, err := d.current()
	if err != nil {
		return err
	}
	if len(sources) == 0 && own == nil {
		return ErrNoDirectory
	}
	seen := make(map[wire.GUID]bool, len(own))
	for _, q := range own {
		seen[q.Instance] = true
	}
	for i, source := range sources {
		for q, err := range source.Search(ctx, where) {
			if err == nil && !seen[q.Instance] {
				err = visit(q)
			}
			if err != nil {
				return err
			}
			if i < len(sources)-1 {
				seen[q.Instance] = true
			}
		}
	}
	for _, q := range own {
		if err := visit(q); err != nil {
			return err
		}
	}
	return nil
}

// PublicName returns the format name of the public queue with this instance.
func PublicName(instance wire.GUID) packet.FormatName {
	return packet.FormatName{Kind: packet.FormatPublic, GUID: instance}
}
