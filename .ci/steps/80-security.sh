#!/bin/bash
# Checks signatures, key blobs and ciphertext against openssl, then sends a signed and encrypted message
# between two real processes, with keys that openssl made.
set -euo pipefail
source .ci/lib.sh

need_apt openssl
MSMQ_TEST_REQUIRE=1 go test -count=1 ./security/...

work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT
unset MSMQ_SERVER
msmq=${MSMQ_BIN:-bin}/msmq address=127.80.0.2
shop() { "$msmq" --dir "$work/shop" "$@"; }
bank() { "$msmq" --dir "$work/bank" "$@"; }
queue="DIRECT=TCP:$address\\private\$\\payments"

bank queue create payments --authenticate --privacy required --allow-sender shop --allow-from 127.0.0.0/8
"$msmq" --dir "$work/bank" serve --listen $address:1801 2>"$work/log" &
await_server $! 60 $address/1801 "$work/log"

# The server is running, and must notice each key.
export MSMQ_KEY_PASSWORD=secret
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=shop -keyout "$work/key.pem" -out "$work/shop.pem" 2>/dev/null
openssl pkcs12 -export -inkey "$work/key.pem" -in "$work/shop.pem" -passout env:MSMQ_KEY_PASSWORD -out "$work/shop.pfx"
shop key import signing "$work/shop.pfx"
bank key make --name bank
bank key export exchange >"$work/bank.pem"
if shop send "$queue" --encrypt 'no key yet'; then exit 1; fi
shop key trust --recipient $address "$work/bank.pem"
shop send "$queue" --sign --encrypt 'not trusted yet'
bank key trust --sender shop "$work/shop.pem"
shop send "$queue" --sign 'in the clear'
shop send "$queue" --sign --encrypt --journal 'pay 17'

bank recv payments --timeout 1m --json | grep '"authenticated":true.*"encrypted":true.*"text":"pay 17"'
bank recv 'system$;rejected' --timeout 1m --json | grep '"class":"nack_bad_signature".*"text":"not trusted yet"'
bank recv 'system$;rejected' --timeout 1m --json | grep '"class":"nack_bad_encryption".*"text":"in the clear"'

# An export of the journal copy is encrypted again.
shop peek 'system$;journal' --json | shop send "$queue" --jsonl --sign
bank recv payments --timeout 1m --json | grep '"encrypted":true.*"text":"pay 17"'

# A replay of it is signed again too.
shop move 'system$;journal' --all
shop send "$queue" --sign --encrypt 'after the replay'
bank recv payments -n 3 --timeout 1m --json | grep '"authenticated":true.*"encrypted":true.*"text":"pay 17"'

bank queue update payments --allow-from '' --allow-sender '' --authenticate=false --privacy optional
shop send "$queue" 'open to all'
bank recv payments --timeout 1m | grep 'open to all'

# The check's capture has signatures of every variant, and encrypted bodies.
shop check "$queue" --full --from 127.80.0.1 --save "$work/check" | grep 'signed-body *confirmed'
bank key export exchange --private >"$work/exchange.pem"
"${MSMQ_BIN:-bin}/mqsniff" --json --key "$work/exchange.pem" "$work/check.pcap" | grep '"signature"' >"$work/signed"
for verdict in 'A probe from.*"decryption":"done","signature":"valid (2.0,sha512,standard)' '"signature":"valid (2.0,sha512,big-endian)' '"signature":"invalid'; do
	grep -q "$verdict" "$work/signed"
done
