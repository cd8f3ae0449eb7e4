# Real msmq processes on loopback: killed during a transfer, under load, and on a full disk.
# The last is skipped where mounting a tmpfs is not allowed.
MSMQ_E2E=1 MSMQ_BINARY="$PWD/bin/msmq" go test -count=1 -v -timeout 5m ./internal/e2e
