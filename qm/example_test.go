package qm_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// open opens a queue manager in a new directory, which the returned function removes again.
func open(options qm.Options) (*qm.Manager, func()) {
	dir, err := os.MkdirTemp("", "msmq")
	check(err)
	m, err := qm.Open(dir, options)
	check(err)
	return m, func() {
		check(m.Close())
		check(os.RemoveAll(dir))
	}
}

func Example() {
	ctx := context.Background()
	m, remove := open(qm.Options{})
	defer remove()
	check(m.CreateQueue(ctx, "orders", queue.Options{}))

	_, err := m.Send(ctx, "orders", message.Message{Label: "order 17", Body: []byte("two chairs")})
	check(err) // the message is on disk

	lease, err := m.Receive(ctx, "orders", queue.Read{})
	check(err)
	defer lease.Release() // gives the message back, unless it was committed
	for _, order := range lease.Messages() {
		fmt.Printf("%s: %s\n", order.Label, order.Body)
	}
	check(lease.Commit(ctx))
	// Output: order 17: two chairs
}

func ExampleManager_Transfer() {
	ctx := context.Background()
	warehouse, remove := open(qm.Options{})
	defer remove()
	check(warehouse.CreateQueue(ctx, "orders", queue.Options{}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	go func() { _ = warehouse.Serve(ctx, listener) }()

	// The route is needed only because the listener is not on port 1801.
	shop, remove := open(qm.Options{Routes: map[string]string{"warehouse": listener.Addr().String()}})
	defer remove()
	_, err = shop.Transfer(ctx, `DIRECT=OS:warehouse\private$\orders`, message.Message{Body: []byte("two chairs")})
	check(err)

	peeked, err := warehouse.Peek(ctx, "orders", queue.Read{})
	check(err)
	fmt.Printf("%s\n", peeked[0].Body)
	// Output: two chairs
}

func ExampleManager_Begin() {
	ctx := context.Background()
	m, remove := open(qm.Options{})
	defer remove()
	for _, name := range []string{"orders", "invoices"} {
		check(m.CreateQueue(ctx, name, queue.Options{Transactional: true}))
	}
	_, err := m.Send(ctx, "orders", message.Message{Body: []byte("two chairs"), Delivery: message.Transactional})
	check(err)

	tx := m.Begin()
	defer tx.Abort()
	orders, err := tx.Receive(ctx, "orders", queue.Read{})
	check(err)
	tx.Send("invoices", message.Message{Body: append([]byte("invoice for "), orders[0].Body...)})
	_, err = tx.Commit(ctx)
	check(err)

	for invoice, err := range m.Browse(ctx, "invoices") {
		check(err)
		fmt.Printf("%s\n", invoice.Body)
	}
	// Output: invoice for two chairs
}
