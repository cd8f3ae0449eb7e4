package session_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// receiver stands in for a queue manager: it hands each body that it receives to keep.
func receiver(keep func(body []byte)) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	serve := func(conn net.Conn) {
		s, err := session.Accept(context.Background(), conn, session.Config{})
		if err != nil {
			return
		}
		defer s.Close()
		for {
			delivery, err := s.Receive(context.Background())
			if err != nil {
				return
			}
			for _, m := range delivery.Messages {
				keep(m.Properties.MessageBody)
			}
			delivery.Stored()
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener
}

func ExampleDial() {
	peer := receiver(func(body []byte) { fmt.Printf("the peer got %q\n", body) })
	defer peer.Close()

	ctx := context.Background()
	s, err := session.Dial(ctx, peer.Addr().String(), session.Config{})
	check(err)
	defer s.Close()

	m, err := session.NewMessage(`DIRECT=TCP:127.0.0.1\private$\orders`, []byte("hello"))
	check(err)
	check(s.Send(ctx, m))
	fmt.Println("and has stored it")
	// Output:
	// the peer got "hello"
	// and has stored it
}

func ExampleAccept() {
	ctx := context.Background()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer listener.Close()
	sent := make(chan error)
	go func() {
		s, err := session.Dial(ctx, listener.Addr().String(), session.Config{})
		check(err)
		defer s.Close()
		m, err := session.NewMessage(`DIRECT=OS:shop\private$\orders`, []byte("two coffees"))
		check(err)
		sent <- s.Send(ctx, m)
	}()

	conn, err := listener.Accept()
	check(err)
	s, err := session.Accept(ctx, conn, session.Config{})
	check(err)
	defer s.Close()

	delivery, err := s.Receive(ctx)
	check(err)
	for _, m := range delivery.Messages {
		fmt.Printf("%s: %s\n", m.User.DestinationText(), m.Properties.MessageBody)
	}
	delivery.Stored() // only once the messages would survive a crash
	check(<-sent)
	// Output: DIRECT=OS:shop\private$\orders: two coffees
}

// Post keeps the peer's window full, and opens a new connection after each 65,535 messages.
func ExampleSession_Post() {
	peer := receiver(func([]byte) {})
	defer peer.Close()

	ctx := context.Background()
	s, err := session.Dial(ctx, peer.Addr().String(), session.Config{})
	check(err)
	defer s.Close()

	m, err := session.NewMessage(`DIRECT=TCP:127.0.0.1\private$\orders`, []byte("tick"))
	check(err)
	for range 70_000 {
		check(s.Post(ctx, m)) // each copy gets its own id
	}
	check(s.Flush(ctx))
	fmt.Println(s.Released(), "stored")
	// Output: 70000 stored
}

func ExamplePing() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	id, err := wire.ParseGUID("43cd8907-394c-8f11-4445-9078909ea0fc")
	check(err)
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(err)
	go func() { _ = session.ServePing(ctx, conn, id, nil) }()

	pong, err := session.Ping(ctx, conn.LocalAddr().String(), wire.NewGUID())
	check(err)
	fmt.Println(pong.ID, "refuses sessions:", pong.Refused)
	// Output: 43cd8907-394c-8f11-4445-9078909ea0fc refuses sessions: false
}
