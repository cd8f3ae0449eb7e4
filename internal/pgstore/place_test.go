package pgstore

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPlaceIsNamedWithoutItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://u:s3cret@127.0.0.1/db":                            "postgres://127.0.0.1:5432/db?queue_manager=default",
		" PostgreSQL://u:s3cret%2F@[::1]:6/db?queue_manager=Shop\r\n": "postgres://[::1]:6/db?queue_manager=shop",
		"postgres://localhost/db?password=s3cret&queue_manager=a.b":   "postgres://localhost:5432/db?queue_manager=a.b",
	} {
		assert.Equal(t, want, parse(t, url).String())
	}
}

func TestABadURLIsNotQuoted(t *testing.T) {
	for _, url := range []string{
		"host=localhost password=s3cret", "mysql://u:s3cret@localhost/db", "postgres://u:s3cret@localhost:port/db",
		"postgres://u:12/s3cret@localhost/db", "postgres://u:a@s3cret@localhost/db", "postgres://u:1?s3cret@localhost/db",
		"postgres://u:1#s3cret@localhost/db", "postgres://u:s3cret%zz@localhost/db", "postgres://u:s3cret/db",
		"postgres://localhost/db?sslmode=s3cret", "postgres://localhost/db?queue_manager=s3cret!", "postgres://localhost/db?queue_manager=",
		"postgres://localhost/db?queue_manager=a&queue_manager=b",
	} {
		_, err := Parse(url)
		require.Error(t, err, url)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestAnotherHostIsVerifiedUnlessTheURLSaysOtherwise(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	remote := parse(t, "postgres://u@db.example.com/db").config
	assert.False(t, remote.TLSConfig.InsecureSkipVerify)
	assert.Empty(t, remote.Fallbacks, "there is no second try without TLS")
	assert.Nil(t, parse(t, "postgres://u@db.example.com/db?sslmode=disable").config.TLSConfig)
}
