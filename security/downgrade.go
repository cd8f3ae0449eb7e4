package security

import (
	"bytes"
	"slices"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// posesAsV1 reports whether the bytes under a 1.0 signature end as those under a 2.0 or 3.0 one do. Signed
// fields have no lengths, so whoever captures such a message could append its other fields to the body, and
// send it to any queue with the same signature.
func posesAsV1(m *packet.UserMessage, variant Variant) bool {
	signed := slices.Concat(m.Properties.MessageBody, fieldsAfterBody(m, V1, variant))
	sizes := []int{2*guidSize + flagsSize}
	if variant&NoConnector != 0 {
		sizes = append(sizes, guidSize+flagsSize)
	}
	return slices.ContainsFunc(sizes, func(size int) bool {
		fieldsEndAt := func(end int) bool { return end >= size && startsWithLaterFields(signed[end-size:]) }
		v2 := slices.ContainsFunc(lastNameStarts(signed), fieldsEndAt)
		return v2 || fieldsEndAt(len(signed)) && lastNameStarts(signed[:len(signed)-size]) != nil
	})
}

const (
	guidSize  = len(wire.GUID{})
	flagsSize = 10 // from DM to BodyType (MS-MQMQ 2.5.2)
)

// startsWithLaterFields looks for a source, and then a delivery mode, priority, journaling and acknowledgments.
func startsWithLaterFields(b []byte) bool {
	source, flags := wire.GUID(b), b[guidSize:]
	return !source.IsZero() && flags[0] <= 1 && flags[1] <= packet.MaxPriority && flags[2] <= 3 && flags[3] <= 0x0F
}

var destinationPrefixes = []wire.UTF16{
	wire.EncodeUTF16("DIRECT="), wire.EncodeUTF16("PUBLIC="), wire.EncodeUTF16("PRIVATE="), wire.EncodeUTF16("DL="),
}

// lastNameStarts returns where a format name that runs to the end of b could start.
func lastNameStarts(b []byte) (starts []int) {
	b = bytes.TrimSuffix(b, []byte{0, 0})
	for i := len(b) - 2; i >= 0 && b[i]|b[i+1] != 0; i -= 2 {
		if slices.ContainsFunc(destinationPrefixes, func(prefix wire.UTF16) bool { return bytes.HasPrefix(b[i:], prefix) }) {
			starts = append(starts, i)
		}
	}
	return starts
}
