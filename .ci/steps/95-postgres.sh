# The PostgreSQL store, failover and migration. Each test starts a server of its own, from a temporary folder
# on loopback, as an unprivileged user.
source .ci/lib.sh
if ! compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null; then
  need_apt postgresql-common
  # Only the programs are wanted, not a cluster that runs as a service.
  mkdir -p /etc/postgresql-common/createcluster.d
  echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/msmq.conf
  need_apt postgresql
fi
MSMQ_POSTGRES_BIN=$(dirname "$(printf '%s\n' /usr/lib/postgresql/*/bin/postgres | sort -V | tail -1)")
export MSMQ_POSTGRES_BIN MSMQ_TEST_REQUIRE=1

# These mostly wait for leases to run out.
go test -count=1 -timeout 6m -parallel 8 ./internal/pgstore/...
go test -count=1 -timeout 6m -run '^TestPostgres' ./internal/cli
MSMQ_E2E=1 MSMQ_BINARY="$PWD/bin/msmq" go test -count=1 -v -timeout 6m -run '^TestFailover' ./internal/e2e
go run -C bench . -msmq "$PWD/bin/msmq" -rows '^postgres' -scale 0.002 -timeout 3m >/dev/null
