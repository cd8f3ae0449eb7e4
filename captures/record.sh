#!/bin/bash
# Records recorded.pcap: two real queue managers on loopback, captured by mqsniff in a network namespace of their own.
# usage: sudo captures/record.sh BIN_DIR    needs Linux and iproute2
set -euo pipefail
[ "${2:-}" = inside ] || exec unshare --net "$0" "$1" inside
bin=$(realpath "$1")
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT
ip link set lo up

"$bin/mqsniff" -i lo -w "$work/recorded.pcap" >/dev/null 2>"$work/sniff.log" &
sniffer=$!
"$bin/msmq" serve --dir "$work/shop" --listen 127.0.0.10:1801 --queue admin 2>/dev/null &
shop=$!
"$bin/msmq" serve --dir "$work/depot" --listen 127.0.0.20:1801 --queue orders --tx-queue payments 2>/dev/null &
depot=$!
for _ in $(seq 100); do
  grep -q capturing "$work/sniff.log" && [ "$(ss -Hlt | wc -l)" = 2 ] && break
  sleep 0.1
done

send() { "$bin/msmq" send --dir "$work/shop" --wait "DIRECT=TCP:127.0.0.20\\private\$\\$1" "${@:2}" >/dev/null; }
send orders --express --label express 'one'
send orders --format xml --label recoverable --ack full-reach-queue --admin-queue 'DIRECT=TCP:127.0.0.10\private$\admin' 'two'
printf 'three\nfour\n' | send payments --tx --lines --dead-letter --label transactional
"$bin/msmq" recv --dir "$work/depot" payments -n 2 >/dev/null
sleep 1
kill $shop $depot
wait $shop $depot
kill $sniffer
wait $sniffer
install -m 644 "$work/recorded.pcap" "$(dirname "$0")/recorded.pcap"
