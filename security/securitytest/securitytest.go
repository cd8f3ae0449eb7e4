// Package securitytest makes keys and folders of keys for tests.
package securitytest

import (
	"crypto/rsa"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/msmq/msmq/security"
)

var (
	mu         sync.Mutex
	identities = map[string]security.Identity{}
)

// Identity returns the same key and certificate for a name throughout the process. The key is of the
// smallest size, which is quick to make. One that is first asked for in a synctest bubble is valid there and outside.
func Identity(t testing.TB, name string) security.Identity {
	t.Helper()
	mu.Lock()
	defer mu.Unlock()
	id, ok := identities[name]
	if !ok || id.Certificate.CheckTime(time.Now()) != nil {
		var err error
		if id, err = security.NewIdentity(name, security.MinKeyBits, 200*365*24*time.Hour); err != nil {
			t.Fatal(err)
		}
		identities[name] = id
	}
	return id
}

// ExchangeKey returns the exchange key that Folder gives a name.
func ExchangeKey(t testing.TB, name string) *rsa.PrivateKey {
	t.Helper()
	return Identity(t, name+" exchange").Key
}

// Folder returns a new folder with the name's two keys. It trusts the peers as senders, under their names.
func Folder(t testing.TB, name string, peers ...string) *security.Folder {
	t.Helper()
	folder := security.NewFolder(t.TempDir())
	err := errors.Join(folder.SetSigning(Identity(t, name)), folder.SetExchange(ExchangeKey(t, name)))
	for _, peer := range peers {
		err = errors.Join(err, folder.Trust(security.Trusted{Name: peer, Certificate: Identity(t, peer).Certificate}))
	}
	if err != nil {
		t.Fatal(err)
	}
	return folder
}
