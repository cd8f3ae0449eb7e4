#!/bin/bash
# Runs the simulation on seeds beyond those of go test. A failure prints the command that replays it.
set -euo pipefail

go test -count=1 ./fuzz/sim -run TestSeeds -v -sim.first 301 -sim.seeds 3000
