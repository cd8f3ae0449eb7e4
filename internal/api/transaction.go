package api

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
)

type transaction struct {
	Sends []struct {
		Destination string            `json:"destination"`
		Messages    []json.RawMessage `json:"messages"`
	} `json:"sends"`
	Commit []string `json:"commit"`
}

// maxTransactionBody is below MaxBody because the messages are counted only once they are all in memory.
const maxTransactionBody = 16 << 20

// transact carries out sends and commits leases, all or none. If it fails, the leases stay open.
func (s *Server) transact(c *call) error {
	var t transaction
	key, err := c.key()
	if err := cmp.Or(err, decodeBody(c, maxTransactionBody, &t)); err != nil {
		return err
	}
	var work qm.Submission
	var reader JSONReader
	count := 0
	for i, send := range t.Sends {
		if send.Destination == "" || len(send.Messages) == 0 {
			return errInvalid.because("send %d needs a destination and messages", i+1)
		}
		if count += len(send.Messages); count > MaxMessages {
			return tooManyMessages()
		}
		messages := make([]message.Message, len(send.Messages))
		for j, object := range send.Messages {
			if err := reader.Read(&messages[j], object); err != nil {
				return errInvalid.because("send %d, message %d: %v", i+1, j+1, err)
			}
		}
		work.Sends = append(work.Sends, qm.Send{Destination: send.Destination, Messages: messages})
		if key != "" {
			work.Sends[i].Key = strconv.Itoa(i) + ":" + key
		}
	}
	if count == 0 && len(t.Commit) == 0 {
		return errInvalid.because("the transaction has neither sends nor leases to commit")
	}
	if err := c.grant.permitSends(work.Sends); err != nil {
		return err
	}

	var taken []*heldLease
	defer func() {
		for _, h := range taken {
			_ = s.leases.put(h) // one that cannot stay open is released
		}
	}()
	for _, id := range t.Commit {
		h, err := s.leases.take(c, id)
		if err != nil {
			return err
		}
		taken, work.Commit = append(taken, h), append(work.Commit, h.Lease)
	}
	defer s.beginSend()()
	ids, err := s.Manager.Submit(context.WithoutCancel(c.request.Context()), work)
	if err == nil {
		taken = nil
	}
	return c.writeIDs(ids, err)
}
