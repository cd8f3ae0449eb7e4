package ldap

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msmq/msmq/directory"
)

func TestALongNameIsSplit(t *testing.T) {
	name := strings.Repeat("Long", 20)
	cn, rest := splitName(name)
	assert.Equal(t, name[:55]+"-a2adfdad", cn) // computed apart from this code, with the table of MS-MQDSSM 2.2.5
	assert.Equal(t, name[55:], rest)
	cn, _ = splitName(name[:63])
	assert.Equal(t, name[:63], cn)
}

func TestTextStaysTextInAFilter(t *testing.T) {
	assert.Equal(t, `(&(objectClass=mSMQQueue)(mSMQLabelEx=\2a\29\28cn=\5c)(whenCreated>=20260131000000.0Z))`, filterOf([]directory.Restriction{
		{Property: "Label", Comparison: "=", Value: `*)(cn=\`}, {Property: "created", Comparison: ">", Value: "2026-01-31"},
		{Property: "journal", Comparison: "=", Value: "false"},
	}))
}

func TestAPasswordDoesNotPrint(t *testing.T) {
	s := Settings{Servers: []string{"ldaps://me:hunter2@127.0.0.1"}, User: "me", Password: "hunter2"}
	_, err := New(s)
	s.Servers = nil
	assert.Error(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v", err, s, s), "hunter2")
}
