package packet_test

import (
	"fmt"
	"log"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

func Example() {
	to, err := packet.ParseFormatName(`FormatName:DIRECT=TCP:192.0.2.7\private$\orders`)
	if err != nil {
		log.Fatal(err)
	}
	m := packet.UserMessage{
		Base:       packet.BaseHeader{Priority: packet.DefaultPriority, TimeToReachQueue: packet.Forever},
		User:       packet.UserHeader{SourceQueueManager: wire.NewGUID(), MessageID: 1, TimeToBeReceived: packet.Forever},
		Properties: packet.MessagePropertiesHeader{Label: wire.EncodeUTF16("greeting"), MessageBody: []byte("hello")},
	}
	if err := m.User.SetDestination(to); err != nil {
		log.Fatal(err)
	}
	raw, err := m.AppendBinary(nil)
	if err != nil {
		log.Fatal(err)
	}

	var p packet.Packet
	if err := p.Decode(raw, nil); err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Kind, p.Message.User.DestinationText(), p.Message.Properties.Label, string(p.Message.Properties.MessageBody))
	fmt.Println(p.Decode(raw[:50], nil))
	// Output:
	// user_message DIRECT=TCP:192.0.2.7\private$\orders greeting hello
	// UserHeader.TimeToBeReceived at offset 48: truncated
}

func ExampleFormatName_Key() {
	names, err := packet.ParseFormatNames(`Direct=OS:Billing\PRIVATE$\Orders,DIRECT=os:billing\private$\orders`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(names[0], names[0].Host, names[0].Path.Name, names[0].Key() == names[1].Key())
	// Output: Direct=OS:Billing\PRIVATE$\Orders Billing Orders true
}
