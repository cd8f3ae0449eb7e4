package main

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/captures/script"
)

// eventTrace returns the first buffer of an .etl file: a WMI_BUFFER_HEADER of 72 bytes, then an event with a
// SYSTEM_TRACE_HEADER, whose type is 1 from 32-bit Windows and 2 from 64-bit.
func eventTrace(bufferSize int, headerType byte) []byte {
	const bufferHeader, eventSize, version, flags = 72, 400, 2, 0xc0
	file := make([]byte, bufferSize)
	binary.LittleEndian.PutUint32(file, uint32(bufferSize))
	binary.LittleEndian.PutUint32(file[4:], bufferHeader+eventSize) // SavedOffset
	copy(file[bufferHeader:], binary.LittleEndian.AppendUint16([]byte{version, 0, headerType, flags}, eventSize))
	return file
}

func TestAnEventTraceGetsTheCommandThatConvertsIt(t *testing.T) {
	const advice = ": this is a Windows event trace (ETL); convert it with: pktmon etl2pcap FILE.etl --out FILE.pcapng " +
		"(or, if netsh trace wrote it: etl2pcapng FILE.etl FILE.pcapng)\n"
	write := func(name string, content []byte) string {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return path
	}
	for name, content := range map[string][]byte{
		"PktMon.etl": eventTrace(16<<20, 2), "renamed.pcap": eventTrace(512<<10, 2), "from-32-bits": eventTrace(8<<10, 1),
		"DAMAGED.ETL": make([]byte, 4096),
	} {
		path := write(name, content)
		for _, args := range [][]string{{path}, {"diagnose", path}} {
			require.Equal(t, result{err: "mqsniff: " + path + advice, status: 1}, mqsniff(t, nil, args...))
		}
	}
	require.Equal(t, result{err: "mqsniff: standard input" + advice, status: 1}, mqsniff(t, eventTrace(64<<10, 2), "-"))

	for _, other := range [][]byte{eventTrace(1000, 2), eventTrace(1024, 9), eventTrace(1024, 2)[:75]} {
		require.Contains(t, mqsniff(t, other, "-").err, "not a pcap or pcapng file")
	}
	converted := write("converted.etl", script.Must(os.ReadFile(folder+"express.pcap")))
	require.Equal(t, mqsniff(t, nil, folder+"express.pcap"), mqsniff(t, nil, converted), "the content counts, not the name")
}
