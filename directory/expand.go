package directory

import (
	"context"
	"fmt"

	"github.com/msmq/msmq/packet"
)

// The limits of one expansion.
const (
	MaxMembers = 1_000 // queues
	MaxLists   = 10_000
)

// Expand replaces each distribution list with its queues (MS-MQDSSM 3.1.6.9). Lists may nest and loop, and
// each name comes out once. A list that is unknown, or leads to no queue, fails the whole.
func (d *Directory) Expand(ctx context.Context, names []packet.FormatName) (queues []packet.FormatName, _ error) {
	seen, lists := map[string]bool{}, 0
	for pending := [][]packet.FormatName{names}; len(pending) > 0; pending = pending[1:] {
		for _, name := range pending[0] {
			name.Domain = "" // only a hint at where to ask
			key := name.Key()
			if seen[key] {
				continue
			}
			seen[key] = true
			if name.Kind != packet.FormatDistributionList {
				if queues = append(queues, name); len(queues) > MaxMembers {
					return nil, invalid("the destination leads to more than %d queues", MaxMembers)
				}
				continue
			}
			if lists++; lists > MaxLists {
				return nil, invalid("the destination leads through more than %d distribution lists", MaxLists)
			}
			members, err := ask(d, func(s Source) ([]packet.FormatName, error) { return s.Members(ctx, name.GUID) })
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			pending = append(pending, members)
		}
	}
	if len(queues) == 0 && len(names) > 0 {
		return nil, invalid("the distribution list %s holds no queue", names[0])
	}
	return queues, nil
}
