# Statement coverage of the core, by its own tests, the fuzz seeds, the simulation and the tests of the packages
# that run whole queue managers in their own process.
least=90
profile=$(mktemp)
trap 'rm -f "$profile"' EXIT
go test -coverprofile "$profile" -coverpkg ./wire,./packet,./session,./qm,./qm/queue,./internal/engine \
  ./wire ./packet ./message ./session ./qm/... ./fuzz ./fuzz/sim ./security/... \
  ./srmp ./internal/api ./internal/check ./internal/cli ./internal/load | sed 's/coverage:.*//'

# A block is listed once for each test binary. qm counts with qm/queue and its rules in internal/engine.
awk -v least=$least -v module="$(go list -m)/" '
  NR > 1 { statements[$1] = $2; if ($3 > 0) reached[$1] = 1 }
  END {
    for (block in statements) {
      split(substr(block, length(module) + 1), path, "/")
      group = path[1] == "internal" ? "qm" : path[1]
      all[group] += statements[block]
      if (block in reached) covered[group] += statements[block]
    }
    split("wire packet session qm", groups, " ")
    for (i = 1; i in groups; i++) {
      share = 100 * covered[groups[i]] / all[groups[i]]
      printf "%-8s %5.1f%%%s\n", groups[i], share, share < least ? ", below " least "%" : ""
      if (share < least) failed = 1
    }
    exit failed
  }' "$profile"
