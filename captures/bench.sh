#!/bin/bash
# Times mqsniff beside tcpdump and tshark on one generated capture of 1 KiB messages, and prints a table.
# usage: captures/bench.sh [BYTES [TSHARK_BYTES]]    needs Debian's tcpdump, tshark and time
# tshark reads only the first TSHARK_BYTES, since the whole file would take it minutes.
set -euo pipefail
cd "$(dirname "$0")/.."
size=${1:-1000000000}
prefix=${2:-50000000}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

go build -o "$work/" ./cmd/mqsniff ./captures/bench
"$work/bench" -bytes "$size" >"$work/all.pcap"
"$work/bench" -bytes "$prefix" >"$work/prefix.pcap"
sync "$work/all.pcap"

# measure RUNS FILE COMMAND... prints the median run's seconds, CPU seconds and MB/s, and the highest peak memory.
measure() {
  local runs=$1 file=$work/$2
  shift 2
  for _ in $(seq "$runs"); do
    PATH=$work:$PATH /usr/bin/time -o "$work/time" -f '%e %U %S %M' "$@" "$file" >/dev/null 2>"$work/errors" ||
      { cat "$work/errors" >&2; exit 1; }
    cat "$work/time"
  done | sort -n | awk -v runs="$runs" -v bytes="$(wc -c <"$file")" '
    NR == int((runs + 1) / 2) { wall = $1; cpu = $2 + $3 }
    $4 > peak { peak = $4 }
    END { printf "%.0f %.2f %.2f %.1f %.0f\n", bytes / 1e6, wall, cpu, bytes / 1e6 / wall, peak * 1024 / 1e6 }'
}

# row RUNS FILE RIVAL COMMAND... prints a line of the table, and leaves the command's MB/s in $rate.
row() {
  local runs=$1 file=$2 rival=$3 result megabytes wall cpu peak ratio=
  shift 3
  result=$(measure "$runs" "$file" "$@")
  read -r megabytes wall cpu rate peak <<<"$result"
  [ -z "$rival" ] || ratio=$(awk -v rate="$rate" -v rival="${!rival}" -v name="$rival" 'BEGIN { printf "%.1fx %s", rate / rival, name }')
  echo "| \`$*\` | $megabytes | $wall | $cpu | $rate | $peak | $ratio |"
}

echo "$(tcpdump --version | head -1); $(tshark --version 2>/dev/null | head -1); $(go version); $(nproc) cores"
echo "The file is in the page cache, and output goes to /dev/null."
echo
echo '| command | MB read | seconds | CPU seconds | MB/s | peak memory, MB | speed |'
echo '| --- | --: | --: | --: | --: | --: | --- |'
row 3 all.pcap '' tcpdump -nn -r
tcpdump=$rate
row 3 all.pcap tcpdump mqsniff
row 1 prefix.pcap '' tshark -n -T ek -r
tshark=$rate
row 3 all.pcap tshark mqsniff --json
row 1 all.pcap '' mqsniff trace
row 1 all.pcap '' mqsniff diagnose
row 1 all.pcap '' mqsniff stats
