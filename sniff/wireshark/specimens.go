package wireshark

import (
	"encoding"
	"encoding/binary"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// specimens returns packets that together have every field that package packet can read.
func specimens() (raws [][]byte, err error) {
	orderAck := packet.TxAck{Class: packet.ClassOrderAck}.Message(packet.FormatName{})
	finalAck := packet.TxAck{Class: packet.ClassAckReceive}.Message(packet.FormatName{})
	packets := []encoding.BinaryAppender{packet.EstablishConnection{}, packet.ConnectionParameters{}, packet.SessionHeader{}}
	internal := len(packets)
	packets = append(packets, &orderAck, &finalAck)
	for _, queueType := range []packet.QueueType{packet.QueueDirect, packet.QueuePublic, packet.QueuePrivate} {
		m, err := fullMessage(queueType)
		if err != nil {
			return nil, err
		}
		packets = append(packets, m)
	}
	for i, p := range packets {
		raw, err := p.AppendBinary(nil)
		if err != nil {
			return nil, err
		}
		if i < internal {
			raw = withUnparsed(raw)
		}
		raws = append(raws, raw)
	}
	return raws, nil
}

// withUnparsed makes an internal packet longer than its headers.
func withUnparsed(raw []byte) []byte {
	const packetSizeOffset = 8
	raw = append(raw, 1, 2, 3, 4)
	binary.LittleEndian.PutUint32(raw[packetSizeOffset:], uint32(len(raw)))
	return raw
}

// fullMessage returns a message with every optional part. Odd sizes bring out the padding.
func fullMessage(queueType packet.QueueType) (*packet.UserMessage, error) {
	id := wire.GUID{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}
	text, data := wire.EncodeUTF16("text"), []byte("odd")
	queue := packet.Queue{Type: queueType, GUID: id, Number: 26}
	if queueType == packet.QueueDirect {
		queue = packet.Queue{Type: queueType, Direct: wire.EncodeUTF16(`OS:host\queue`)}
	}
	destination := queue
	if queueType == packet.QueuePrivate {
		destination.Type = packet.QueuePrivateDestination
	}
	list, err := packet.NewAddressList([]packet.FormatName{
		{Kind: packet.FormatDirect, Protocol: packet.ProtocolOS, Host: "host", Path: packet.QueuePath{Kind: packet.PathPrivate, Name: "q"}},
		{Kind: packet.FormatPublic, GUID: id},
		{Kind: packet.FormatPrivate, GUID: id, Number: 26},
		{Kind: packet.FormatDistributionList, GUID: id},
	})
	return &packet.UserMessage{
		User: packet.UserHeader{
			SourceQueueManager: id, DestinationQueue: destination, AdminQueue: queue, ResponseQueue: queue, HasConnectorType: true,
		},
		Transaction: packet.TransactionHeader{HasConnectorQM: true},
		Security: packet.SecurityHeader{
			SenderIDType: packet.SenderIDSID, SecurityID: []byte{1, 1, 0, 0, 0, 0, 0, 5, 7, 0, 0, 0},
			EncryptionKey: data, Signature: data, SenderCert: data, ProviderInfo: data,
		},
		Properties: packet.MessagePropertiesHeader{Label: text, ExtensionData: data, MessageBody: data, SpareBodySize: 1},
		Debug:      packet.DebugHeader{HasQueue: true},
		Soap:       packet.SoapHeader{Header: text, Body: text},
		MultiQueue: packet.MultiQueueFormatHeader{Destination: list, Administration: list, Response: list, Signature: data},
		Unparsed:   data,

		HasTransaction: true, HasSecurity: true, HasDebug: true, HasSoap: true, HasMultiQueue: true, HasSession: true,
	}, err
}
