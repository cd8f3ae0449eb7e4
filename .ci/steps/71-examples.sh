# Each example against a real server: it must print its own message, and leave the queue empty.
source .ci/lib.sh
need_apt curl jq
command -v node >/dev/null || need_apt nodejs
command -v python3 >/dev/null || need_apt python3
if ! command -v dotnet >/dev/null; then
  need_conda dotnet-sdk 10
  PATH=$conda_cache/dotnet-sdk/lib/dotnet:$PATH
fi
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=false
export DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1 no_proxy=127.0.0.1

work=$(mktemp -d)
bin/msmq serve --dir "$work/data" --listen 127.0.0.1:0 --http 127.0.0.1:0 --queue orders 2>"$work/log" &
server=$!
trap 'kill $server; wait $server; rm -rf "$work"' EXIT
cp -r examples/csharp "$work"
dotnet build "$work/csharp" -o "$work/built" --disable-build-servers -v quiet -warnaserror
timeout 60 sh -c 'until grep -q msg=listening "$0"; do sleep 0.1; done' "$work/log" || { cat "$work/log"; exit 1; }
MSMQ_SERVER=$(grep -o 'http://[0-9.:]*' "$work/log" | tail -1) MSMQ_TOKEN=$(cat "$work/data/token")
export MSMQ_SERVER MSMQ_TOKEN

example() {
  local language=$1 printed left
  shift
  printed=$(timeout 60 "$@")
  left=$(bin/msmq queue show orders --json | jq .messages) # which counts leased ones too
  echo "$language printed '$printed', and left $left"
  [ "$printed" = "hello from $language" ] && [ "$left" = 0 ]
}
example curl examples/curl/example.sh
example Python python3 examples/python/example.py
example Node node examples/node/example.mjs
example 'C#' dotnet "$work/built/Example.dll"
