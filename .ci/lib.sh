# Shared by .ci/run and its steps.

# need_apt installs those of the Debian packages that are missing.
need_apt() {
  local package missing=()
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_conda installs a version of a conda-forge package in $conda_cache/PACKAGE, unless it is there.
conda_cache=${XDG_CACHE_HOME:-$HOME/.cache}/msmq-ci
need_conda() {
  compgen -G "$conda_cache/$1/conda-meta/$1-$2.*.json" >/dev/null && return
  command -v micromamba >/dev/null || { echo "install micromamba, which fetches $1 from conda-forge" >&2; return 1; }
  micromamba create -y -q -p "$conda_cache/$1" --override-channels -c conda-forge "$1=$2"
}

# await_server PID SECONDS ADDRESS/PORT LOG... waits until a server accepts, or shows its logs and fails.
await_server() {
  local pid=$1 deadline=$((SECONDS + $2)) endpoint=$3
  shift 3
  until (: <"/dev/tcp/$endpoint") 2>/dev/null; do
    if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
      echo "the server at $endpoint did not start:" >&2
      tail -n 30 "$@" >&2
      return 1
    fi
    sleep 0.1
  done
}
