#!/bin/bash
# Checks the body formats against Mono's serializers, and the Wireshark dissector against tshark.
set -euo pipefail
source .ci/lib.sh

need_apt mono-mcs libmono-system-runtime-serialization4.0-cil libmono-system-servicemodel4.0a-cil tshark
MSMQ_TEST_REQUIRE=1 go test -count=1 ./body ./sniff/wireshark
