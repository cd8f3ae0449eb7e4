package api

import (
	_ "embed"
	"net/http"
	"slices"
)

// The media types of requests and answers.
const (
	mediaJSON    = "application/json"
	mediaLines   = "application/x-ndjson"
	mediaRaw     = "application/octet-stream"
	mediaBatch   = "application/vnd.msmq.batch"
	mediaProblem = "application/problem+json"
)

const (
	headerAttachment = "Msmq-Attachment"
	headerLease      = "Msmq-Lease"
	headerKey        = "Idempotency-Key"
)

type route struct {
	method, path string
	access       access
	takesBody    bool
	parameters   []string // of the query; others are refused
	handle       func(*Server, *call) error
}

const withBody, noBody = true, false

var (
	selectors = []string{"max", "max_bytes", "wait", "last", "at", "after", "before", "id", "correlation_id"}
	waits     = []string{"wait", "timeout"}
)

// routes and openapi.json must agree, which a test checks.
var routes = []route{
	{"GET", "/v1/queues", look, noBody, nil, (*Server).listQueues},
	{"POST", "/v1/queues", manage, withBody, nil, (*Server).createQueue},
	{"GET", "/v1/queues/{queue}", look, noBody, nil, (*Server).showQueue},
	{"PATCH", "/v1/queues/{queue}", manage, withBody, nil, (*Server).updateQueue},
	{"DELETE", "/v1/queues/{queue}", manage, noBody, nil, (*Server).deleteQueue},
	{"POST", "/v1/queues/{queue}/purge", use, noBody, nil, (*Server).purgeQueue},

	{"POST", "/v1/queues/{queue}/messages", use, withBody, slices.Concat(waits, []string{"import"}), (*Server).sendMessages},
	{"POST", "/v1/queues/{queue}/raw", use, withBody, slices.Concat(waits, rawProperties), (*Server).sendRaw},
	{"POST", "/v1/transactions", use, withBody, nil, (*Server).transact},

	{"GET", "/v1/queues/{queue}/messages", look, noBody, selectors, (*Server).peek},
	{"GET", "/v1/queues/{queue}/search", look, noBody, []string{"text", "after", "max"}, (*Server).search},
	{"GET", "/v1/queues/{queue}/summaries", look, noBody, []string{"text", "after", "before", "last", "max"}, (*Server).summarize},
	{"GET", "/v1/queues/{queue}/messages/{lookup}", look, noBody, nil, (*Server).inspect},
	{"POST", "/v1/queues/{queue}/messages/{lookup}/resend", use, withBody, nil, (*Server).resend},
	{"POST", "/v1/queues/{queue}/receive", use, noBody, slices.Concat(selectors, []string{"lease"}), (*Server).receive},
	{"POST", "/v1/queues/{queue}/move", use, noBody, slices.Concat(selectors, []string{"to"}), (*Server).move},
	{"POST", "/v1/queues/{queue}/remove", use, withBody, nil, (*Server).remove},

	{"POST", "/v1/leases/{lease}/commit", use, noBody, []string{"count", "untried"}, (*Server).commitLease},
	{"POST", "/v1/leases/{lease}/reject", use, noBody, []string{"count", "untried"}, (*Server).rejectLease},
	{"POST", "/v1/leases/{lease}/move", use, noBody, []string{"count", "untried", "to"}, (*Server).moveLease},
	{"POST", "/v1/leases/{lease}/release", use, noBody, []string{"untried"}, (*Server).releaseLease},
	{"POST", "/v1/leases/{lease}/extend", use, noBody, []string{"lease"}, (*Server).extendLease},

	{"GET", "/v1/outgoing", monitor, noBody, nil, (*Server).listOutgoing},
	{"POST", "/v1/outgoing/{destination}/pause", manage, noBody, nil, (*Server).pauseOutgoing},
	{"POST", "/v1/outgoing/{destination}/resume", manage, noBody, nil, (*Server).resumeOutgoing},
	{"POST", "/v1/outgoing/{destination}/purge", manage, noBody, nil, (*Server).purgeOutgoing},
	{"GET", "/v1/sessions", monitor, noBody, nil, (*Server).listSessions},
	{"GET", "/v1/routes", monitor, noBody, nil, (*Server).listRoutes},
	{"GET", "/v1/stats", monitor, noBody, nil, (*Server).stats},
	{"POST", "/v1/backup", manage, withBody, nil, (*Server).backup},
	{"POST", "/v1/locate", look, withBody, nil, (*Server).locate},
	{"POST", "/v1/publish", manage, noBody, []string{"prune"}, (*Server).publish},

	{"GET", "/v1/grant", look, noBody, nil, (*Server).showGrant},
	{"GET", "/v1/tokens", manage, noBody, nil, (*Server).listTokens},
	{"POST", "/v1/tokens", manage, withBody, nil, (*Server).createToken},
	{"DELETE", "/v1/tokens/{name}", manage, noBody, nil, (*Server).revokeToken},

	{"POST", "/v1/attachments", look, noBody, nil, (*Server).attach},
	{"POST", "/v1/handover", manage, noBody, nil, (*Server).handOver},
}

//go:embed openapi.json
var description []byte

// OpenAPI serves the API's description. It holds nothing private, and needs no token.
func OpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", mediaJSON)
	_, _ = w.Write(description)
}
