# The bridge against RabbitMQ 4: TLS, SASL, refusals, and kills of both ends. Each test starts a node of its own,
# from a temporary folder on loopback.
source .ci/lib.sh
need_apt openssl
if [ -z "${MSMQ_RABBITMQ:-}" ]; then
  # Debian's 3.10 has AMQP 1.0 only through a plugin.
  need_conda rabbitmq-server 4.2
  export MSMQ_RABBITMQ=$conda_cache/rabbitmq-server/bin/rabbitmq-server
fi
# Several parts only wait for a timer.
MSMQ_E2E=1 MSMQ_BINARY="$PWD/bin/msmq" MSMQ_TEST_REQUIRE=1 go test -count=1 -timeout 10m -parallel 4 ./internal/bridge
