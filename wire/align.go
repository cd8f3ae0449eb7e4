package wire

// Align4 rounds n up to a multiple of four.
func Align4(n int) int { return (n + 3) &^ 3 }

// AppendPadding appends zeros until dst[start:] is a multiple of four bytes long.
func AppendPadding(dst []byte, start int) []byte {
	for (len(dst)-start)&3 != 0 {
		dst = append(dst, 0)
	}
	return dst
}
