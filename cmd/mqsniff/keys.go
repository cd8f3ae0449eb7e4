package main

import (
	"crypto/rsa"
	"fmt"

	"github.com/msmq/msmq/security/pfx"
	"github.com/msmq/msmq/security/rc2"
	"github.com/msmq/msmq/sniff"
)

// addKeys reads the files of --key, and has signatures checked and bodies decrypted.
func (in *input) addKeys() error {
	var keys []*rsa.PrivateKey
	for _, path := range in.keyFiles {
		b, err := pfx.ReadFile(path)
		if err != nil {
			return err
		}
		if b.Private == nil {
			return fmt.Errorf("%s holds no private key; the receiver prints its own with msmq key export exchange --private", path)
		}
		keys = append(keys, b.Private)
	}
	in.annotators = append(in.annotators, sniff.Inspector(keys, rc2.New))
	return nil
}
