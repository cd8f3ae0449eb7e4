#!/bin/bash
# mqsniff: the report in a real browser, and live capture on loopback where this machine allows it.
set -euo pipefail
source .ci/lib.sh
need_apt chromium

MSMQ_TEST_REQUIRE=1 go test -count=1 -run 'TestTheReportInChromium' ./cmd/mqsniff

# Bit 13 of the effective capabilities is CAP_NET_RAW.
if (( 0x$(awk '/^CapEff/ { print $2 }' /proc/self/status) >> 13 & 1 )); then
  MSMQ_TEST_REQUIRE=1 MSMQ_TEST_LIVE=1 go test -count=1 -run 'TestLiveCapture' -p 1 ./cmd/mqsniff ./sniff/capture # one at a time: they share loopback
else
  echo "live capture is not tested: this user lacks CAP_NET_RAW"
fi
