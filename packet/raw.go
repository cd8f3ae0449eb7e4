package packet

import "github.com/msmq/msmq/wire"

// The functions of this file work in place on a user message that AppendBinary wrote or Decode accepted.

// Recoverable reports whether the encoded user message is recoverable or transactional.
func Recoverable(raw []byte) bool { return hasUserFlag(raw, userRecoverable) }

// Transactional reports whether the encoded user message is transactional.
func Transactional(raw []byte) bool { return hasUserFlag(raw, userTransaction) }

func hasUserFlag(raw []byte, mask uint32) bool {
	return len(raw) >= userFlagsOffset+4 && le.Uint32(raw[userFlagsOffset:])&mask != 0
}

// SetPrevious overwrites PreviousTxSequenceNumber in the encoded user message. It leaves a message that is not
// transactional as it is.
func SetPrevious(raw []byte, previous uint32) {
	r := wire.NewReader(raw, nil)
	var user UserHeader
	r.Skip("BaseHeader", BaseHeaderSize)
	if user.decode(r)&userTransaction == 0 {
		return
	}
	if header := r.Bytes("TransactionHeader", transactionFixedSize); header != nil {
		le.PutUint32(header[transactionFixedSize-4:], previous)
	}
}

// StripSession clears Flags.SH in raw, which is exactly one encoded user message, and returns raw without its
// trailing SessionHeader. A message that has none is returned as it is.
func StripSession(raw []byte) []byte {
	if raw[baseFlagsOffset]&baseSession == 0 {
		return raw
	}
	raw[baseFlagsOffset] &^= baseSession
	return raw[:len(raw)-SessionHeaderSize]
}

// AppendSession puts h behind the encoded user message that fills dst[start:], in place of any that it has.
func AppendSession(dst []byte, start int, h SessionHeader) []byte {
	dst = dst[:start+len(StripSession(dst[start:]))]
	dst[start+baseFlagsOffset] |= baseSession
	return h.append(dst)
}
