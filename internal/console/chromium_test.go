package console_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
)

// tab drives Chromium through its DevTools pipe, so that clicks and keys are real and the page is as it is served.
type tab struct {
	*testing.T
	*pipe
	downloads string
}

type pipe struct {
	in       *os.File
	out      *bufio.Reader
	session  string
	serial   int
	problems []string // uncaught exceptions, and what the security policy refused
}

type object map[string]any

// patience is how long the page gets for one step. Only a failure takes that long.
const patience = 2 * time.Minute

func openChromium(t *testing.T) *tab {
	cmd := testenv.Chromium(t, "--remote-debugging-pipe")
	commands, in, err := os.Pipe()
	require.NoError(t, err)
	out, answers, err := os.Pipe()
	require.NoError(t, err)
	cmd.ExtraFiles = []*os.File{commands, answers}
	require.NoError(t, cmd.Start())
	_, _ = commands.Close(), answers.Close()
	t.Cleanup(func() {
		_ = in.Close() // which ends Chromium
		defer time.AfterFunc(5*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_, _ = cmd.Wait(), out.Close()
	})

	b := &tab{t, &pipe{in: in, out: bufio.NewReader(out)}, t.TempDir()}
	var opened struct{ TargetID, SessionID string }
	b.must("Browser.setDownloadBehavior", object{"behavior": "allow", "downloadPath": b.downloads})
	require.NoError(t, json.Unmarshal(b.must("Target.createTarget", object{"url": "about:blank"}), &opened))
	require.NoError(t, json.Unmarshal(b.must("Target.attachToTarget", object{"targetId": opened.TargetID, "flatten": true}), &opened))
	b.session = opened.SessionID
	b.must("Runtime.enable", nil)
	b.must("Log.enable", nil)
	b.must("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	b.resize(1360, 800)
	return b
}

func (p *pipe) call(method string, params object) (json.RawMessage, error) {
	p.serial++
	request, _ := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
	}{p.serial, p.session, method, params})
	if _, err := p.in.Write(append(request, 0)); err != nil {
		return nil, err
	}
	for {
		text, err := p.out.ReadBytes(0)
		if err != nil {
			return nil, err
		}
		var answer struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
		}
		switch err := json.Unmarshal(text[:len(text)-1], &answer); {
		case err != nil:
			return nil, err
		case answer.Method == "Runtime.exceptionThrown", answer.Method == "Log.entryAdded" && strings.Contains(string(text), `"source":"security"`):
			p.problems = append(p.problems, string(text))
		case answer.ID == p.serial && answer.Error != nil:
			return nil, fmt.Errorf("%s: %s", method, answer.Error)
		case answer.ID == p.serial:
			return answer.Result, nil
		}
	}
}

func (b *tab) must(method string, params object) json.RawMessage {
	b.Helper()
	result, err := b.call(method, params)
	require.NoError(b, err)
	return result
}

func (b *tab) resize(width, height int) {
	b.must("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

// eval returns an expression's value as JSON, or nothing if it throws or the page is loading.
func (b *tab) eval(expression string) string {
	var answer struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}
	result, err := b.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true, "awaitPromise": true})
	if err != nil || json.Unmarshal(result, &answer) != nil || answer.ExceptionDetails != nil {
		return ""
	}
	return string(answer.Result.Value)
}

// await returns an expression's value once it is truthy.
func (b *tab) await(expression string) string {
	b.Helper()
	for deadline := testenv.Deadline(b.T, patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if value := b.eval("(" + expression + ") || undefined"); value != "" {
			return value
		}
	}
	b.Fatalf("never true: %s\nproblems: %s\npage: %s", expression, b.problems, b.eval("document.body.innerText"))
	return ""
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// find is an expression for the first visible element that fits a selector and holds a text.
func find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].find(e => e.checkVisibility() && e.textContent.includes(%s))", quote(selector), quote(text))
}

func (b *tab) sees(selector, text string) {
	b.Helper()
	b.await("!!" + find(selector, text))
}

func (b *tab) lacks(selector, text string) {
	b.Helper()
	b.await("!" + find(selector, text))
}

// click tries until a click lands on the element. The page refreshes itself, so the element may move or be replaced
// between the aim and the release of the button. A click that misses is kept from the page.
func (b *tab) click(selector, text string) {
	b.Helper()
	for deadline := testenv.Deadline(b.T, patience); time.Now().Before(deadline); {
		var at struct{ X, Y float64 }
		require.NoError(b, json.Unmarshal([]byte(b.await(`(e => {
			e.scrollIntoView({block: 'nearest'});
			const box = e.getBoundingClientRect(), x = box.x + box.width / 2, y = box.y + box.height / 2;
			if (e.disabled || !e.contains(document.elementFromPoint(x, y))) return false;
			window.aim?.abort();
			window.aim = new AbortController();
			addEventListener('click', event => {
				if (e.contains(event.target)) return aim.abort();
				event.preventDefault();
				event.stopImmediatePropagation();
			}, {capture: true, signal: aim.signal});
			return {x, y};
		})(`+find(selector, text)+`)`)), &at))
		for _, kind := range []string{"mousePressed", "mouseReleased"} {
			b.must("Input.dispatchMouseEvent", object{"type": kind, "x": at.X, "y": at.Y, "button": "left", "clickCount": 1})
		}
		if b.eval("window.aim?.signal.aborted") != "false" { // A click that loads another page leaves no aim.
			return
		}
	}
	b.Fatalf("no click landed on %s %q", selector, text)
}

// enter replaces a field's text.
func (b *tab) enter(selector, text string) {
	b.Helper()
	b.await("(e => (e.focus(), e.select(), e === document.activeElement))(" + find(selector, "") + ")")
	b.must("Input.insertText", object{"text": text})
}

func (b *tab) press(key string) {
	code := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "ArrowDown": 40, "/": 191}[key]
	b.must("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": map[string]string{"Enter": "\r", "/": "/"}[key]})
	b.must("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code})
}

func (b *tab) upload(path string) {
	b.sees("[type=file]", "")
	var found struct{ Result struct{ ObjectID string } }
	require.NoError(b, json.Unmarshal(b.must("Runtime.evaluate", object{"expression": find("[type=file]", "")}), &found))
	b.must("DOM.setFileInputFiles", object{"files": []string{path}, "objectId": found.Result.ObjectID})
}

// submit sends the open dialog, and waits for it to close with a report.
func (b *tab) submit(report string) {
	b.Helper()
	// A toast removes itself after a while, so it is noted as it comes.
	b.await(`(window.toast = '', new MutationObserver(changes => {
		for (const added of changes.flatMap(change => [...change.addedNodes])) if (added.checkVisibility()) window.toast = added.textContent;
	}).observe(document.querySelector('.toasts'), {childList: true}), true)`)
	b.click("dialog .actions :last-child", "")
	b.await("toast.includes(" + quote(report) + ")")
	b.await("!document.querySelector('dialog')") // It is hidden first, and the page moves on only when it is removed.
}
