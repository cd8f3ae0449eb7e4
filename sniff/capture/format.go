package capture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// headSize is enough of a file's start to tell its format.
const headSize = 128

var (
	gzipMagic   = []byte{0x1f, 0x8b}
	pcapngMagic = []byte{0x0a, 0x0d, 0x0d, 0x0a}
	// Each magic number is followed by version 2.4, which no packet's time stamp resembles.
	pcapMagics = []uint64{0xd4c3b2a1_02000400, 0x4d3cb2a1_02000400, 0xa1b2c3d4_00020004, 0xa1b23c4d_00020004}
)

func isPcap(head []byte) bool {
	return len(head) >= 8 && slices.Contains(pcapMagics, binary.BigEndian.Uint64(head))
}

func isPcapng(head []byte) bool {
	return len(head) >= 12 && bytes.HasPrefix(head, pcapngMagic) &&
		(string(head[8:12]) == "\x4d\x3c\x2b\x1a" || string(head[8:12]) == "\x1a\x2b\x3c\x4d")
}

// isEventTrace recognises an .etl file. It has no magic number, but starts with the size of its buffers, and
// its first event, after the 72-byte buffer header, has a system trace header.
func isEventTrace(head []byte) bool {
	if len(head) < 76 {
		return false
	}
	size := binary.LittleEndian.Uint32(head)
	return size > 0 && size%1024 == 0 && (head[74] == 1 || head[74] == 2) && head[75] == 0xc0
}

// foreignFormat explains why a file that is neither pcap nor pcapng cannot be read.
func foreignFormat(head []byte, extension string) error {
	switch {
	case len(head) == 0:
		return errors.New("the file is empty")
	case bytes.HasPrefix(head, []byte("GMBU")), bytes.HasPrefix(head, []byte("RTSS")):
		return errors.New("this is a Microsoft Network Monitor capture; convert it with: editcap -F pcapng FILE.cap FILE.pcapng")
	case isEventTrace(head), extension == ".etl":
		return errors.New("this is a Windows event trace (ETL); convert it with: pktmon etl2pcap FILE.etl --out FILE.pcapng " +
			"(or, if netsh trace wrote it: etl2pcapng FILE.etl FILE.pcapng)")
	case len(head) >= 8 && string(head[4:8]) == "LIOR":
		return errors.New("this is a bare MSMQ packet; make a capture of it with: od -Ax -tx1 -v FILE | text2pcap -T 49152,1801 - FILE.pcapng")
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("MSCF")):
		return errors.New("this is a zip or cab archive; unpack the capture first")
	}
	return errors.New("not a pcap or pcapng file")
}
