package cli

import (
	"errors"
	"os"
	"runtime/pprof"

	"github.com/spf13/cobra"
)

// addProfileFlag gives every command a hidden --cpu-profile, for the benchmarks.
func addProfileFlag(root *cobra.Command) {
	path := root.PersistentFlags().String("cpu-profile", "", "write a CPU profile to this `file`")
	root.PersistentFlags().Lookup("cpu-profile").Hidden = true
	walk(root, func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				return profiled(*path, func() error { return run(cmd, args) })
			}
		}
	})
}

func profiled(path string, run func() error) error {
	if path == "" {
		return run()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = run()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
