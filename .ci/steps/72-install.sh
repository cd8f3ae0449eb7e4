# Installs from the .deb and with go install, outside the checkout, and sends a message with each.
work=$(mktemp -d) server= module=$(go list -m) cache=$(go env GOMODCACHE) version=v0.0.0-ci$RANDOM$$

# The module cache saves compiling the dependencies again, and must not keep this run's release.
clean_up() {
  [ -z "$server" ] || kill $server
  wait
  for clone in $(grep -lsx "git[0-9]*:https://$module" "$cache"/cache/vcs/*.info); do rm -rf "${clone%.info}"{,.info,.lock}; done
  chmod -Rf u+w "$cache/$module@$version" || true
  rm -rf "$work" "$cache/$module@$version" "$cache/cache/download/$module/@v/"{"$version".*,list}
}
trap clean_up EXIT

# round_trip MSMQ SERVE_FLAG... sends from one queue manager to another over TCP.
round_trip() {
  local msmq=$1 data port
  shift
  data=$(mktemp -d -p "$work")
  "$msmq" serve "$@" --dir "$data/receiver" --listen 127.0.0.1:0 --queue orders 2>"$data/log" &
  server=$!
  timeout 60 sh -c 'until grep -qs msg=listening "$0"; do sleep 0.1; done' "$data/log" || { cat "$data/log"; exit 1; }
  port=$(sed -n 's/.*msg=listening address=[0-9.]*:\([0-9]*\).*/\1/p' "$data/log")
  "$msmq" serve --dir "$data/sender" --listen 127.0.0.1:0 --route "far=127.0.0.1:$port" 2>"$data/sender.log" &
  server="$server $!"
  timeout 60 sh -c 'until grep -qs msg=listening "$0"; do sleep 0.1; done' "$data/sender.log"
  "$msmq" send --dir "$data/sender" --wait 'DIRECT=OS:far\private$\orders' installed
  [ "$("$msmq" recv --dir "$data/receiver" orders --timeout 1m)" = installed ]
  kill $server
  wait $server
  server=
}

TRIMPATH=false VERSION=0.0.1-ci DIST=$work/dist packaging/build.sh "linux/$(go env GOARCH)"

# The committed files, as a repository of their own.
git init -q "$work/repository"
git archive HEAD | tar -x -C "$work/repository"
cd "$work/repository"
git add -A
git -c user.name=ci -c user.email=ci@localhost commit -qm Release
git tag "$version"
cd "$work"

dpkg-deb -R dist/*.deb root
[ "$(root/usr/bin/msmq --version)" = "msmq version v0.0.1-ci" ]
[ "$(root/usr/bin/mqsniff --version)" = "mqsniff version v0.0.1-ci" ]
for script in root/DEBIAN/p*; do sh -n "$script"; done
# The unit's own command line, moved under the unpacked root.
read -r msmq _ flags < <(sed -n "/^ExecStart=/{s///; s#\(^\| \)/#\1$work/root/#g; p}" root/usr/lib/systemd/system/msmq.service)
round_trip "$msmq" $flags

# Git finds the module's URL in that repository, and the dependencies come from the module cache.
GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$work/repository.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
  GIT_ALLOW_PROTOCOL=file GOPRIVATE=$module GOPROXY=file://$cache/cache/download GOSUMDB=off \
  GOBIN=$work/bin go install "$module/cmd/msmq@$version"
[ "$(bin/msmq --version)" = "msmq version $version" ]
round_trip "$work/bin/msmq"
