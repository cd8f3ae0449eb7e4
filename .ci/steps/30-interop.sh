# The built commands against an independent peer, which shares no code with them.
source .ci/lib.sh
command -v python3 >/dev/null || need_apt python3
INTEROP_PATIENCE=30 python3 "$MSMQ_SHARED/interop/run.py" bin core delivery sniff forensics
# Here the patience is the limit under test: waiting for the timer of each window would take 15 s.
INTEROP_PATIENCE=12 python3 "$MSMQ_SHARED/interop/run.py" bin a_sender_bound_by_its_window_never_waits_for_a_timer
