# Runs each benchmark of our own on a few messages. It checks their counts, and not their speed.
msmq=$PWD/bin/msmq
cd bench
go run . -msmq "$msmq" -peers=false -scale 0.002 -timeout 1m >/dev/null
