package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/msmq/msmq/sniff/capture"
)

const (
	progressDelay    = 700 * time.Millisecond
	progressInterval = 100 * time.Millisecond
	progressWidth    = 30
)

// progress is a bar on a terminal. A nil *progress shows nothing.
type progress struct {
	lock  sync.Mutex
	out   io.Writer
	shown int // characters
}

// startProgress shows a bar if reading the files takes long, unless results are flowing to the same screen.
func (a *app) startProgress(files *capture.Files) (stop func()) {
	if _, total := files.Progress(); total == 0 || !isTerminal(a.stderr) || a.streaming && !isFile(a.stdout) {
		return func() {}
	}
	a.progress = &progress{out: a.stderr}
	return a.progress.watch(files.Progress)
}

func (p *progress) watch(measure func() (read, total int64)) (stop func()) {
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for wait := progressDelay; ; wait = progressInterval {
			select {
			case <-done:
				return
			case <-time.After(wait):
				p.draw(measure())
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
		p.erase()
	}
}

func (p *progress) draw(read, total int64) {
	read = min(read, total)
	bar := fmt.Sprintf("[%-*s] %3d%% of %d MB", progressWidth, strings.Repeat("=", int(read*progressWidth/total)), read*100/total, total/1e6)
	p.lock.Lock()
	defer p.lock.Unlock()
	fmt.Fprint(p.out, "\r", bar)
	p.shown = len(bar)
}

func (p *progress) erase() {
	if p == nil {
		return
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.shown > 0 {
		fmt.Fprintf(p.out, "\r%*s\r", p.shown, "")
		p.shown = 0
	}
}
