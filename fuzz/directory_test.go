package fuzz_test

import (
	"bytes"
	"os"
	"testing"

	goldap "github.com/go-ldap/ldap/v3"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/directory/ldap"
)

func FuzzDirectoryFile(f *testing.F) {
	sample, err := os.ReadFile("../directory/testdata/directory.ini")
	require.NoError(f, err)
	f.Add(sample)
	f.Add([]byte("\xff\xfe[\x00h\x00o\x00s\x00t\x00 \x00a\x00]\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		listing, err := directory.ParseFile(bytes.NewReader(data))
		if err != nil {
			require.Regexp(t, `^line \d+: `, err.Error())
			return
		}
		for _, q := range listing.Queues {
			require.False(t, q.Instance.IsZero())
			require.NotEmpty(t, q.Name())
		}
	})
}

func FuzzDirectoryRestriction(f *testing.F) {
	for _, seed := range []string{"label=a=b", "quota >= 1024", "created<2026-01-31T09:30:00+01:00", "journal!=yes", "base-priority>-3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := directory.ParseRestriction(text)
		if err != nil {
			require.ErrorIs(t, err, directory.ErrInvalid)
			return
		}
		again, err := directory.ParseRestriction(string(r.Property) + " " + string(r.Comparison) + " " + r.Value)
		require.NoError(t, err)
		require.Equal(t, r, again)
	})
}

func FuzzDirectoryCertificates(f *testing.F) {
	seed, _, err := directory.AddCertificate(nil, []byte("certificate"))
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var certificates [][]byte
		var err error
		requireProportionalAllocation(t, len(data), 20, func() { certificates, err = directory.ParseCertificates(data) })
		if err != nil {
			return
		}
		longer, _, err := directory.AddCertificate(data, []byte("new"))
		require.NoError(t, err)
		again, err := directory.ParseCertificates(longer)
		require.NoError(t, err)
		require.Equal(t, append([][]byte{[]byte("new")}, certificates...), again)
	})
}

func FuzzDirectoryEntry(f *testing.F) {
	f.Add(`CN=a\,b-0123abcd,CN=msmq,CN=app01,DC=test`, "rest", "-1")
	f.Fuzz(func(t *testing.T, dn, rest, number string) {
		q, err := ldap.ParseQueue(goldap.NewEntry(dn, map[string][]string{
			"objectGUID": {"0123456789abcdef"}, "mSMQQueueNameExt": {rest}, "whenCreated": {number},
			"mSMQQueueQuota": {number}, "mSMQPrivacyLevel": {number}, "mSMQQueueType": {number},
		}))
		if err == nil {
			require.GreaterOrEqual(t, q.Quota, int64(0))
			require.Contains(t, directory.Privacies, q.Privacy)
		}
	})
}
