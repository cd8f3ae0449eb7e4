package console_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
)

var scale = flag.Bool("scale", false, "time the console on a million messages and 1,000 queues")

func TestAMillionMessagesAndAThousandQueues(t *testing.T) {
	if !*scale {
		t.Skip("pass -scale to run this test")
	}
	names := make([]string, 1000)
	for i := range names {
		names[i] = fmt.Sprintf("q%03d", i)
	}
	s := newSite(t, openChromium(t), qm.Options{Offline: true}, names...)
	var work qm.Submission
	for _, name := range names[1:] {
		work.Sends = append(work.Sends, qm.Send{Destination: name, Messages: labelled("one")})
	}
	_, err := s.manager.Submit(t.Context(), work)
	assert.NoError(t, err)
	batch := make([]message.Message, 10_000)
	for from := 0; from < 1_000_000; from += len(batch) {
		for i := range batch {
			batch[i] = message.Message{Label: fmt.Sprintf("m%06d", from+i), Body: fmt.Appendf(nil, `{"order":%d,"note":"%0200d"}`, from+i, 0)}
		}
		s.send("q000", batch...)
	}
	s.signIn(s.token)
	s.visit("sessions", "")

	timed := func(step string, limit time.Duration, act func(), selector, text string) {
		began := time.Now()
		act()
		s.sees(selector, text)
		s.await("new Promise(requestAnimationFrame)")
		t.Logf("%-26s %v", step, time.Since(began).Round(time.Millisecond))
		assert.Less(t, time.Since(began), limit, step)
	}
	const quick, first = 3 * time.Second, "tbody tr:first-child"
	timed("list 1,000 queues", quick, func() { s.click("nav a", "Queues") }, first, "1,000,000")
	timed("filter them", quick, func() { s.enter("[type=search]", "q99") }, first, "q990")
	timed("open the million", quick, func() { s.visit("queues", `private$\q000`) }, first, "m000000")
	timed("next page", quick, func() { s.click("button", "Next") }, first, "m000050")
	timed("last page", quick, func() { s.click("button", "Last") }, first, "m999950")
	timed("open a message", quick, func() { s.click(".opener", "m999950") }, ".detail pre", `"order": 999950`)
	timed("search to the last one", patience, func() {
		s.enter("[type=search]", `"order":999999`)
		s.press("Enter")
	}, ".foot", "1 found in 1,000,000")
	s.visit("queues", "q000")
	timed("export them", patience, func() {
		s.click("button", "Export all")
		s.click("dialog .primary", "")
	}, ".toast", "Exported 1,000,000")
	timed("move them", patience, func() {
		s.click("button", "Move all")
		s.enter("[name=to]", "q001")
		s.press("Enter")
	}, ".toast", "Moved 1,000,000")
}
