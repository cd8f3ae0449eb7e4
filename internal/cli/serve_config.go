package cli

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/msmq/msmq/internal/config"
)

// sections are the keys of the config file that are no flags.
func (s *server) sections() config.Sections {
	return config.Sections{
		"bridges": s.readBridges,
		"queues":  s.readQueues,
	}
}

// notSettings are the flags that have no key: those about this run, and those of clients. Every other flag of serve
// is a key and a variable.
var notSettings = []string{"help", "config", "check", "cpu-profile", "server", "token-file", "ca-file", "plain-http"}

// configure completes the flags from the variables, and then from the file.
func (s *server) configure(all *pflag.FlagSet) (config.Origins, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	all.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(notSettings, flag.Name) {
			flags.AddFlag(flag)
		}
	})
	origins, err := config.FromVariables(flags, os.Getenv)
	path := cmp.Or(s.settings.Config, os.Getenv(config.Variable("config")))
	if err != nil || path == "" {
		return origins, err
	}
	file, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	fromFile, err := file.Fill(flags, s.sections())
	maps.Copy(origins, fromFile)
	return origins, err
}
