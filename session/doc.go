// Package session speaks the TCP sessions of MS-MQQB: the handshake in both roles, messages in both
// directions, windows, acknowledgments and timers. It also has the UDP ping. It comes in three layers.
//
// [Session], from [Dial] or [Accept], is for programs that want to send to or receive from a queue manager
// without running one. It keeps nothing on disk.
//
// [Conn] drives one net.Conn on behalf of an [Endpoint], which takes and supplies messages in batches.
// A queue manager builds on this.
//
// [Machine] is the protocol itself. It has no sockets, goroutines, clock or randomness: bytes and the time
// go in, and bytes come out.
//
// # What an acknowledgment means
//
// Receipt is acknowledged as soon as the Endpoint has taken a message. That opens the sender's window, and
// lets it forget an express message. A recoverable message is reported a second time, as stored, only once
// the Endpoint says that it is synced. Whatever was not released when a session ends may or may not have
// arrived, and the sender sends it again on the next one.
//
// # Limits
//
// A session sends at most 65,535 messages, and then ends with [ErrExhausted]. At most 16,384 of them await
// release at a time. A packet must arrive, and the peer must read, at 8 KiB a second on average, with pauses
// shorter than [Config.AckTimeout]. A quiet session holds a 2 KiB buffer, and [Budget] bounds the rest.
package session
