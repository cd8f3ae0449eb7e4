package cli

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/msmq/msmq/internal/config"
	"github.com/msmq/msmq/security/pfx"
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
	s.unread = unreadVariables(flags)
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

// foreignVariable matches what Kubernetes sets for a service named msmq or msmq-*, and what the tests read.
var foreignVariable = regexp.MustCompile(`^MSMQ_((\w+_)?(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_\w+)|(TEST|BENCH)_\w+|E2E|BIN|BINARY|SHARED|RABBITMQ|POSTGRES_BIN)$`)

// unreadVariables returns the MSMQ_* variables that are set, and that no command reads.
func unreadVariables(settings *pflag.FlagSet) (names []string) {
	read := []string{config.Variable("config"), config.Variable("server"), config.Variable("token"), pfx.PasswordVariable, ldapPasswordVariable}
	settings.VisitAll(func(flag *pflag.Flag) { read = append(read, config.Variable(flag.Name)) })
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		// MSMQ_PORT is Kubernetes' only beside MSMQ_SERVICE_HOST. Alone, it is a guess at MSMQ_LISTEN.
		service, isPort := strings.CutSuffix(name, "_PORT")
		foreign := foreignVariable.MatchString(name) || isPort && os.Getenv(service+"_SERVICE_HOST") != ""
		if strings.HasPrefix(name, "MSMQ_") && value != "" && !foreign && !slices.Contains(read, name) {
			names = append(names, name)
		}
	}
	return names
}
