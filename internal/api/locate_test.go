package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msmq/msmq/directory"
)

func TestLocateShowsATokenOnlyItsQueues(t *testing.T) {
	f := newFixture(t)
	f.do(201, "POST /v1/queues", `{"name":".\\mine","label":"a"}`)
	f.do(201, "POST /v1/queues", `{"name":".\\theirs","label":"b"}`)
	limited := f.as(f.do(201, "POST /v1/tokens", `{"name":"t","read_only":true,"queues":[".\\mine"]}`).Token)
	const query, done = `{"columns":["label"]}`, "\n{\"done\":true}\n"
	assert.Equal(t, `{"queues":[{"label":"a"},{"label":"b"}]}`+done, string(f.do(200, "POST /v1/locate", query).raw))
	assert.Equal(t, `{"queues":[{"label":"a"}]}`+done, string(limited.do(200, "POST /v1/locate", query).raw))
	f.do(400, "POST /v1/locate", `{"columns":["colour"]}`)
}

func TestALocateThatBreaksOffIsAnError(t *testing.T) {
	assert.ErrorContains(t, readLocated(strings.NewReader(`{"queues":[{}]}`), func([]directory.Queue) error { return nil }), "cut short")
}
