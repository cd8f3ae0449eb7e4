package capture

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
)

func TestLiveCaptureWaitsAtItsStopForALateBlock(t *testing.T) {
	testenv.NeedVariable(t, "MSMQ_TEST_LIVE", "1, as root or with CAP_NET_RAW,")
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer socket.Close()
	self := socket.LocalAddr().(*net.UDPAddr)
	live, err := listen(LiveOptions{Interface: "lo", Ports: []uint16{uint16(self.Port)}}, 5*idleTick)
	require.NoError(t, err)
	defer live.Close()

	const text = "the last frame"
	_, err = socket.WriteTo([]byte(text), self)
	require.NoError(t, err)
	_, err = socket.Read(make([]byte, len(text)))
	require.NoError(t, err)
	live.Stop()
	var captured []byte
	for frame := new(Frame); err == nil; err = live.Next(frame) {
		captured = append(captured, frame.Data...)
	}
	require.ErrorIs(t, err, io.EOF)
	require.Contains(t, string(captured), text)
}
