# MSMQ over HTTP: the listener driven by curl, and a stream between two real servers that are killed.
source .ci/lib.sh
need_apt curl
MSMQ_E2E=1 MSMQ_BINARY="$PWD/bin/msmq" MSMQ_TEST_REQUIRE=1 go test -count=1 -v -timeout 5m -run 'TestCurl$|OutlivesKills' ./srmp
