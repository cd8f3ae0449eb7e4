package api

import (
	"net/http"
	"slices"

	"github.com/msmq/msmq/qm/queue"
)

type queueList struct {
	Queues []queue.Info `json:"queues"`
}

type newQueue struct {
	Name string `json:"name"`
	queue.Options
}

type outgoingList struct {
	Outgoing []queue.Outgoing `json:"outgoing"`
}

type sessionList struct {
	Sessions []queue.Session `json:"sessions"`
}

// removal counts the messages that a purge or a remove took.
type removal struct {
	Removed int `json:"removed"`
}

// orEmpty makes an empty list [] in JSON, not null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func (s *Server) listQueues(c *call) error {
	queues, err := s.Manager.Queues()
	queues = slices.DeleteFunc(queues, func(q queue.Info) bool { return !c.grant.covers(q.Name) })
	return reply(c, http.StatusOK, queueList{orEmpty(queues)}, err)
}

func (s *Server) createQueue(c *call) error {
	var q newQueue
	if err := decodeBody(c, maxSettingsBody, &q); err != nil {
		return err
	}
	if err := s.Manager.CreateQueue(c.request.Context(), q.Name, q.Options); err != nil {
		return err
	}
	info, err := s.Manager.Queue(q.Name)
	return reply(c, http.StatusCreated, info, err)
}

func (s *Server) showQueue(c *call) error {
	info, err := s.Manager.Queue(c.queue)
	return reply(c, http.StatusOK, info, err)
}

func (s *Server) updateQueue(c *call) error {
	info, err := s.Manager.Queue(c.queue)
	if err != nil {
		return err
	}
	if err := decodeBody(c, maxSettingsBody, &info.Options); err != nil {
		return err
	}
	if err := s.Manager.UpdateQueue(c.request.Context(), c.queue, info.Options); err != nil {
		return err
	}
	return s.showQueue(c)
}

func (s *Server) deleteQueue(c *call) error {
	return c.done(s.Manager.DeleteQueue(c.request.Context(), c.queue))
}

func (s *Server) purgeQueue(c *call) error {
	n, err := s.Manager.PurgeQueue(c.request.Context(), c.queue)
	return reply(c, http.StatusOK, removal{n}, err)
}

func (s *Server) listOutgoing(c *call) error {
	outgoing, err := s.Manager.Outgoing()
	return reply(c, http.StatusOK, outgoingList{orEmpty(outgoing)}, err)
}

func (s *Server) pauseOutgoing(c *call) error {
	return c.done(s.Manager.PauseOutgoing(c.request.Context(), c.request.PathValue("destination"), true))
}

func (s *Server) resumeOutgoing(c *call) error {
	return c.done(s.Manager.PauseOutgoing(c.request.Context(), c.request.PathValue("destination"), false))
}

func (s *Server) purgeOutgoing(c *call) error {
	n, err := s.Manager.PurgeOutgoing(c.request.Context(), c.request.PathValue("destination"))
	return reply(c, http.StatusOK, removal{n}, err)
}

func (s *Server) listSessions(c *call) error {
	sessions, err := s.Manager.Sessions()
	return reply(c, http.StatusOK, sessionList{orEmpty(sessions)}, err)
}

func (s *Server) stats(c *call) error {
	stats, err := s.Manager.Stats()
	return reply(c, http.StatusOK, stats, err)
}
