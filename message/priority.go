package message

import (
	"fmt"
	"strconv"

	"github.com/msmq/msmq/packet"
)

// Priority is a level from 0, the lowest, to 7. The zero value is MSMQ's default, 3.
type Priority struct{ aboveDefault int }

// PriorityOf returns the priority of a level. One outside 0 to 7 is refused when the message is sent.
func PriorityOf(level int) Priority { return Priority{level - packet.DefaultPriority} }

// Level returns the number that MSMQ uses.
func (p Priority) Level() int { return p.aboveDefault + packet.DefaultPriority }

func (p Priority) String() string { return strconv.Itoa(p.Level()) }

// Validate reports a level outside 0 to 7.
func (p Priority) Validate() error {
	if level := p.Level(); level < 0 || level > packet.MaxPriority {
		return fmt.Errorf("priority %d is outside 0 to %d", level, packet.MaxPriority)
	}
	return nil
}
