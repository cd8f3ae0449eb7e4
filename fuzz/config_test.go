package fuzz_test

import (
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/config"
)

// FuzzConfig checks that a config file is taken, or refused with an error that names it.
func FuzzConfig(f *testing.F) {
	f.Add([]byte("host: &h a\nallow: [*h, b]\nroutes: {a: b}\nqueues:\n- ping: yes\n"))
	f.Add([]byte("\xff\xfeh\x00:\x00 \x00"))
	f.Add([]byte("allow: &a [*a]\n---\n"))
	newFlags := func() *pflag.FlagSet {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.String("host", "", "`file`")
		flags.Bool("ping", false, "")
		flags.StringSlice("allow", nil, "")
		flags.StringToString("route", nil, "")
		return flags
	}
	queues := func(list config.Node) error {
		for _, item := range list.Items() {
			if _, err := item.Fill(newFlags(), nil); err != nil {
				return err
			}
		}
		return nil
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := config.Parse("msmq.yaml", text)
		if err == nil {
			_, err = file.Fill(newFlags(), config.Sections{"queues": queues})
		}
		if err != nil {
			require.Regexp(t, `^msmq\.yaml`, err.Error())
		}
	})
}
