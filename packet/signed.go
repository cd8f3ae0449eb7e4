package packet

// AppendWire appends the queue as it lies in a UserHeader, with zeros for padding.
func (q *Queue) AppendWire(dst []byte) []byte { return q.append(dst) }

// AppendWire appends the list's elements as they lie in their header.
func (l AddressList) AppendWire(dst []byte) []byte { return append(dst, l.elements...) }

// Signed reports whether the message carries a signature, valid or not.
func (m *UserMessage) Signed() bool {
	return m.HasSecurity && len(m.Security.Signature) > 0 || m.HasMultiQueue && len(m.MultiQueue.Signature) > 0
}

// Sealed reports whether the body is ciphertext.
func (m *UserMessage) Sealed() bool { return m.HasSecurity && m.Security.Encrypted }

// Private reports whether the body is or was encrypted. A queue manager keeps PrivacyLevel when it decrypts.
func (m *UserMessage) Private() bool { return m.Properties.PrivacyLevel != PrivacyNone || m.Sealed() }

// The values of PrivacyLevel.
const (
	PrivacyNone     = 0
	PrivacyBase     = 1 // RC2 or RC4 with 40 bits
	PrivacyEnhanced = 3 // RC2 or RC4 with 128 bits
	PrivacyAES      = 5
)
