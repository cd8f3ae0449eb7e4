package sniff

import (
	"crypto/rsa"
	"fmt"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/security"
)

// Inspector returns an Annotator that decrypts bodies with the keys, and says whether each signature holds.
// It knows nothing of trust. A note named "decryption" or "signature" starts with the verdict: "done" or
// "failed", and "valid", "invalid" or "unchecked".
func Inspector(keys []*rsa.PrivateKey, rc2 security.BlockCipher) Annotator {
	decrypter := &security.Decrypter{RC2: rc2}
	return func(r *Record) {
		m := r.Message()
		if m == nil || !security.Concerns(m) {
			return
		}
		came := *m
		if m.Sealed() && len(keys) > 0 {
			note := "done"
			if err := decrypter.Decrypt(m, keys, true); err != nil {
				note = "failed: " + err.Error()
			}
			r.Notes = append(r.Notes, Note{"decryption", note})
		}
		if m.Signed() {
			r.Notes = append(r.Notes, Note{"signature", signatureVerdict(&came, m)})
		}
	}
}

// signatureVerdict tries each reading of the specification, so that a capture of Windows shows which is right.
func signatureVerdict(came, opened *packet.UserMessage) string {
	certificate, err := security.ParseCertificate(came.Security.SenderCert)
	if err != nil {
		return "unchecked: " + err.Error()
	}
	variants := security.ClearVariants()
	scheme, err := security.Verify(opened, certificate.Key, variants...)
	if err != nil && came.Sealed() && !opened.Sealed() {
		opened = came
		scheme, err = security.Verify(came, certificate.Key, variants...)
	} else if err != nil && came.Sealed() {
		return "unchecked: it covers the clear body, which needs the key"
	}
	if err != nil {
		return "invalid: " + err.Error()
	}
	if opened.Sealed() {
		scheme.Variant |= security.SignCiphertext
	}
	return fmt.Sprintf("valid (%s) for %.100s", scheme, certificate.Subject)
}
