# The built commands against an independent peer, which shares no code with them.
source .ci/lib.sh
command -v python3 >/dev/null || need_apt python3
python3 "$MSMQ_SHARED/interop/run.py" bin core delivery sniff forensics
