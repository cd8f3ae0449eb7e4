package fuzz_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/pgstore"
)

// However a password is mistyped, no part of it shows in an error or in the name of the place.
func FuzzStoreURL(f *testing.F) {
	for _, middle := range []string{"", "@", "/", "?", "#", "%", ":", " ", ",", "%2F", "?queue_manager="} {
		f.Add(middle)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		place, err := pgstore.Parse("postgres://user:s3cret" + middle + "s3cret@127.0.0.1/db")
		shown := fmt.Sprint(err)
		if err == nil {
			shown = place.String()
		}
		require.NotContains(t, shown, "s3cret")
	})
}
