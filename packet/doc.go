// Package packet encodes and decodes the packets of MSMQ's binary protocol (MS-MQQB 2.2, MS-MQMQ 2.2.18 to
// 2.2.20), and the format names, path names and message ids that go with them (MS-MQMQ 2.1).
//
// [Length] finds where a packet ends in a stream, and [Packet.Decode] parses it. Decoding allocates nothing:
// every slice in the result aliases the input, which must not change while the result is in use. A failure is
// a *wire.Error with the header, field and offset. Decoders refuse only what they cannot parse, because Windows
// itself breaks some of the specification's rules.
//
// Each packet type encodes with AppendBinary, which computes sizes, presence flags and padding from the content.
//
// Values have no hidden shared state: any number of goroutines may read one that none changes.
package packet
