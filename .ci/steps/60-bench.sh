# Runs each benchmark of our own on a few messages. It checks their counts, and not their speed.
go build -C bench -o ../bin/bench .
smoke() { bin/bench -msmq bin/msmq -peers=false -scale 0.002 -timeout 3m "$@" >/dev/null; }

# The rows on expiry mostly wait, so they run alongside.
trap wait EXIT
smoke -rows expiry-api & api=$!
smoke -rows expiry-cli & cli=$!
smoke -skip 'expiry|postgres' # PostgreSQL has a step of its own
wait "$api"
wait "$cli"
