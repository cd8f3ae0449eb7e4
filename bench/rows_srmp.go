package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/srmp"
	"github.com/msmq/msmq/wire"
)

// bareVariable turns this program into the bare web server, at the address that it holds.
const bareVariable = "MSMQ_BENCH_BARE_HTTP"

func init() {
	if address := os.Getenv(bareVariable); address != "" {
		log.Fatal(http.ListenAndServe(address, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })))
	}
	bare := single("bare-http", bareHTTP).labelled("net/http, discarding")
	for _, delivery := range []message.Delivery{message.Recoverable, message.Express} {
		name := "srmp-" + delivery.String()
		mainTable.add(50, row{
			name: name, title: "SRMP over HTTP, " + delivery.String(), unit: perSecond, against: bare, target: target{atLeast: 0.5},
			ours: single(name, func(l *lab) (float64, error) { return receiveSRMP(l, delivery) }),
		})
	}
}

func bareHTTP(l *lab) (float64, error) {
	address, err := l.startSelf(bareVariable)
	if err != nil {
		return 0, err
	}
	found, _, err := postAll(l, address, message.Recoverable)
	return found, err
}

func receiveSRMP(l *lab, delivery message.Delivery) (float64, error) {
	free, err := freeAddresses(2)
	if err != nil {
		return 0, err
	}
	s, err := l.serveAt(free[0].String(), "--queue", "q", "--srmp", free[1].String())
	if err != nil {
		return 0, err
	}
	found, n, err := postAll(l, free[1].String(), delivery)
	if err != nil {
		return 0, err
	}
	return found, s.verify(n, n)
}

func postAll(l *lab, address string, delivery message.Delivery) (perSecond float64, n int, err error) {
	const connections = 256
	each := l.count(1200)
	jobs := make([]func(context.Context) error, connections)
	for i := range jobs {
		jobs[i] = func(ctx context.Context) error { return post(ctx, address, delivery, each) }
	}
	perSecond, err = rate(l, connections*each, jobs...)
	return perSecond, connections * each, err
}

// firstOrdinal has as many digits as all later ones, so that one request serves for all.
const firstOrdinal = 1_000_000_000

// post is one sender on one connection. It spends little time, which would hide that of the server.
func post(ctx context.Context, address string, delivery message.Delivery, n int) error {
	request, err := postRequest(address, delivery)
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	ordinal, answers := request[bytes.Index(request, []byte("uuid:"))+len("uuid:"):], bufio.NewReader(conn)
	for i := range int64(n) {
		strconv.AppendInt(ordinal[:0], firstOrdinal+i, 10)
		if _, err := conn.Write(request); err != nil {
			return err
		}
		line, err := answers.ReadSlice('\n')
		if err == nil && !bytes.HasPrefix(line, []byte("HTTP/1.1 200")) {
			return fmt.Errorf("the answer is %q", line)
		}
		for err == nil && len(line) > len("\r\n") {
			line, err = answers.ReadSlice('\n')
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func postRequest(address string, delivery message.Delivery) ([]byte, error) {
	var p packet.UserMessage
	p.User.SourceQueueManager, p.User.MessageID, p.User.SentTime = wire.NewGUID(), firstOrdinal, uint32(time.Now().Unix())
	p.User.DestinationQueue = packet.Queue{Type: packet.QueueDirect, Direct: wire.EncodeUTF16("http://" + address + "/msmq/private$/q")}
	if err := (&message.Message{Body: load.Body(kib), Delivery: delivery}).ToPacket(&p); err != nil {
		return nil, err
	}
	r, err := srmp.Encode(&p)
	if err != nil {
		return nil, err
	}
	head := bytes.NewBuffer(fmt.Appendf(nil, "POST /msmq/private$/q HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n", address, len(r.Body)))
	err = r.Header().Write(head)
	return fmt.Appendf(head.Bytes(), "\r\n%s", r.Body), err
}
