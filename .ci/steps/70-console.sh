#!/bin/bash
# The console in a real browser.
set -euo pipefail
source .ci/lib.sh
need_apt chromium

MSMQ_TEST_REQUIRE=1 go test -count=1 -timeout 4m ./internal/console
