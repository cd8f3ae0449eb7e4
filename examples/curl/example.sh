#!/bin/sh
# Sends a message to the queue "orders", receives it, and commits. Needs curl and jq.
set -eu
post() {
  path=$1 && shift
  curl -sS --fail-with-body -X POST -H "Authorization: Bearer $MSMQ_TOKEN" "$MSMQ_SERVER/v1/$path" "$@" -o "$answer" ||
    { cat "$answer" >&2; exit 1; }
}
answer=$(mktemp)
trap 'rm -f "$answer"' EXIT

post queues/orders/messages -d '{"label": "greeting", "text": "hello from curl"}'

post 'queues/orders/receive?wait=20s'
jq -r '.messages[].text' "$answer" # do the work first: without a commit, the message comes again
lease=$(jq -r '.lease // empty' "$answer")
[ -z "$lease" ] || post "leases/$lease/commit"
