//go:build !linux

package capture

import "errors"

var errNoLive = errors.New("live capture needs Linux; record a file with pktmon, tcpdump or Wireshark, and read that")

// Live captures from a network interface, on Linux only.
type Live struct{}

// Listen fails on this system.
func Listen(LiveOptions) (*Live, error) { return nil, errNoLive }

// Next implements Source.
func (*Live) Next(*Frame) error { return errNoLive }

// Stop does nothing.
func (*Live) Stop() {}

// Close ends the capture.
func (*Live) Close() (frames, dropped int64, err error) { return 0, 0, errNoLive }
