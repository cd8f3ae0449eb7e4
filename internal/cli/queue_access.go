package cli

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/msmq/msmq/qm/queue"
)

func addAccessFlags(flags *pflag.FlagSet, a *queue.Access) {
	flags.BoolVar(&a.Authenticate, "authenticate", false, "take only messages signed with a trusted certificate (see msmq key)")
	textVar(flags, &a.Privacy, "privacy", "whether messages must be encrypted, as a `level`: optional (the default), required or none")
	flags.Var((*networks)(&a.AllowFrom), "allow-from", "of other hosts, take messages only from these `addresses` or networks; '' for all")
	flags.StringSliceVar(&a.AllowSenders, "allow-sender", nil, "of other hosts, take only messages authenticated as these trusted `names` or SIDs; '' for all")
}

// networks is a flag that takes a list joined by commas, and may be repeated.
type networks []queue.Network

func (n *networks) Set(text string) error {
	if text == "" {
		*n = networks{}
		return nil
	}
	for word := range strings.SplitSeq(text, ",") {
		var network queue.Network
		if err := network.UnmarshalText([]byte(word)); err != nil {
			return err
		}
		*n = append(*n, network)
	}
	return nil
}

// Reset makes it a config.List.
func (n *networks) Reset() { *n = nil }

func (n *networks) Type() string { return "networks" }

func (n *networks) String() string {
	words := make([]string, len(*n))
	for i, network := range *n {
		words[i] = network.String()
	}
	return strings.Join(words, ",")
}
