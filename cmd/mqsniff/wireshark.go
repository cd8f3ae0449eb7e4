package main

import (
	"github.com/spf13/cobra"

	"github.com/msmq/msmq/sniff/wireshark"
)

func (a *app) wiresharkCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "wireshark",
		Short:   "Print a Lua dissector that teaches Wireshark MSMQ",
		Example: `  mqsniff wireshark > msmq.lua && tshark -X lua_script:msmq.lua -Y msmq -r captures/recoverable.pcap`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return misusef("wireshark takes no arguments: it prints the dissector")
			}
			return nil
		},
		RunE: func(*cobra.Command, []string) error { return wireshark.Write(a.out) },
	}
}
