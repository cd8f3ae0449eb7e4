package main

import (
	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
)

func init() {
	t := &trial{name: "backlog", run: backlog}
	of := func(key string) figure { return figure{trial: t, key: key} }
	const deep = "backlog of 10 million: "
	mainTable.add(30,
		row{name: "backlog-memory", title: deep + "memory for each", unit: inBytes, ours: of("memory"), target: target{atMost: 64}},
		row{name: "backlog-restart", title: deep + "serving after `kill -9`", unit: inSeconds, ours: of("restart"), target: target{atMost: 2}},
		row{name: "backlog-send", title: deep + "send", unit: perSecond, ours: of("deep send"), against: of("empty send").labelled("empty queue"), target: target{atLeast: 0.8}},
		row{name: "backlog-receive", title: deep + "receive", unit: perSecond, ours: of("deep receive"), against: of("empty receive").labelled("empty queue"), target: target{atLeast: 0.8}})
	mainTable.add(50,
		row{name: "cold-send", title: "`msmq send` with no server", unit: inSeconds, ours: single("cold-send", coldSendAlone), target: target{atMost: 0.030}},
		row{name: "backlog-cold-send", title: "the same, with the backlog in another queue", unit: inSeconds, ours: of("cold send"), target: target{atMost: 0.030}})
}

func backlog(l *lab) (values, error) {
	s, err := l.serve("--queue", "q", "--queue", "other")
	if err != nil {
		return nil, err
	}
	var (
		sender             *load.Peer
		idle, full, opened float64
	)
	n, sample, found := l.count(10_000_000), l.count(500_000), values{}
	// One after the other: with both at once, an empty queue would serve its receiver from memory.
	sendThenReceive := func(depth string) func() error {
		return func() (err error) {
			if found[depth+" send"], err = rate(l, sample, streaming(sender, sample)); err == nil {
				found[depth+" receive"], err = rate(l, sample, s.receiver("q", sample))
			}
			return err
		}
	}
	err = steps(
		func() (err error) { sender, err = s.sender(message.Recoverable, kib, "q"); return err },
		func() (err error) { idle, err = s.residentBytes(); return err },
		sendThenReceive("empty"),
		func() error { return sender.Stream(l.ctx, n) },
		func() (err error) { full, err = s.residentBytes(); return err },
		func() (err error) {
			s.kill()
			found["restart"], err = timed(func() error {
				return steps(s.start, func() error { return s.run("peek", "q", "--timeout", "1m") })
			})
			return err
		},
		func() error { return s.verify(0, n) },
		sendThenReceive("deep"),
		func() (err error) { opened, err = s.residentBytes(); return err },
		func() error { return s.verify(sample, n) },
		func() (err error) { found["cold send"], err = coldSend(s, n); return err })
	found["memory"] = (max(full, opened) - idle) / float64(n)
	return found, err
}

func coldSendAlone(l *lab) (float64, error) {
	s, err := l.serve("--queue", "other")
	if err != nil {
		return 0, err
	}
	return coldSend(s, 0)
}

// coldSend stops a server that holds so many messages, and times whole runs of msmq send on its directory.
func coldSend(s *server, held int) (median float64, err error) {
	n := max(3, s.lab.count(21))
	err = steps(s.stop, func() (err error) {
		median, err = medianOf(n, func() error { return s.run("send", "other", "hello") })
		return err
	}, s.start, func() error { return s.verify(0, held+n) })
	return median, err
}
