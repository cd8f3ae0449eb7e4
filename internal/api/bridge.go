package api

import (
	"context"
	"net/http"

	"github.com/msmq/msmq/internal/bridge"
)

type routeList struct {
	Routes []bridge.Status `json:"routes"`
}

func (s *Server) listRoutes(c *call) error {
	return reply(c, http.StatusOK, routeList{s.Bridge.Routes()}, nil)
}

// Routes describes the routes to and from AMQP brokers.
func (c *Client) Routes(ctx context.Context) ([]bridge.Status, error) {
	list, err := get[routeList](ctx, c, "/v1/routes")
	return list.Routes, err
}
