package cli

import "time"

// A slow disk must not leave the tests without completions.
func init() { completionPatience = time.Minute }
