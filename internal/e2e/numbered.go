package e2e

import (
	"fmt"
	"strings"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/message"
)

// Numbered returns the body of a test's message i: its number, padded to size bytes.
func Numbered(i, size int) string { return fmt.Sprintf("%0*d", size, i) }

// SendNumbered queues count numbered messages in one call, starting with number first.
func (s *Server) SendNumbered(destination string, properties message.Message, first, count, size int) error {
	var batch api.Outbound
	batch.SetProperties(properties)
	for i := range count {
		batch.Add([]byte(Numbered(first+i, size)))
	}
	_, err := s.Client.Send(s.t.Context(), destination, &batch, api.SendOptions{})
	return err
}

// ReceiveNumbered empties a queue with msmq recv, requires that its messages are numbered on from first,
// and returns the next number.
func (s *Server) ReceiveNumbered(name string, first, size int) int {
	s.t.Helper()
	for body := range strings.FieldsSeq(s.Run("recv", name, "--all")) {
		if body != Numbered(first, size) {
			s.t.Fatalf("message %d is missing, and %q stands in its place", first, strings.TrimLeft(body, "0"))
		}
		first++
	}
	return first
}
