#!/usr/bin/env bash
# Builds static binaries into dist/: an archive for each platform, a .deb for each Linux one, and SHA256SUMS.
#
#   packaging/build.sh [OS/ARCH...]
#
# VERSION and DIST override the version and the folder. TRIMPATH=false shares the build cache with a plain go build.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

platforms=("$@")
(($#)) || platforms=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64)
version=${VERSION:-$(git describe --tags --match 'v[0-9]*' 2>/dev/null || echo "0.0.0+$(git rev-parse --short HEAD)")}
version=${version#v}
[[ $version =~ ^[0-9][0-9A-Za-z.+-]*$ ]] || { echo "the version '$version' is not one such as 1.2.0" >&2; exit 2; }
dist=${DIST:-dist}
mkdir -p "$dist"
dist=$(cd "$dist" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A shell's completion script is the same for every platform.
completion() {
  if [ -x "$host_binary" ]; then "$host_binary" completion "$1"; else go run ./cmd/msmq completion "$1"; fi
}
host_binary=$work/msmq_${version}_$(go env GOHOSTOS)_$(go env GOHOSTARCH)/msmq

# deb BINARIES GOARCH
deb() {
  local arch root=$work/deb-$2
  case $2 in
    386) arch=i386 ;;
    arm) arch=armhf ;;
    ppc64le) arch=ppc64el ;;
    *) arch=$2 ;;
  esac
  mkdir -p "$root"/{DEBIAN,etc/msmq,usr/{bin,lib/systemd/system,share/{doc/msmq,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}}}
  install -m 755 "$1"/{msmq,mqsniff} "$root/usr/bin"
  install -m 644 packaging/msmq.yaml "$root/etc/msmq"
  install -m 644 packaging/msmq.service "$root/usr/lib/systemd/system"
  install -m 644 LICENSE "$root/usr/share/doc/msmq/copyright"
  install -m 755 packaging/debian/{postinst,prerm,postrm} "$root/DEBIAN"
  completion bash >"$root/usr/share/bash-completion/completions/msmq"
  completion zsh >"$root/usr/share/zsh/vendor-completions/_msmq"
  completion fish >"$root/usr/share/fish/vendor_completions.d/msmq.fish"
  echo /etc/msmq/msmq.yaml >"$root/DEBIAN/conffiles"
  # Debian sorts 1.0.0~rc1 before 1.0.0, and 1.0.0+3+gabc, three commits on, after it.
  local debian_version
  debian_version=$(sed -E 's/-([0-9]+)-g/+\1+g/; s/-/~/g' <<<"$version")
  sed "s/@VERSION@/$debian_version/; s/@ARCH@/$arch/; s/@SIZE@/$(du -sk "$root" | cut -f1)/" packaging/debian/control >"$root/DEBIAN/control"
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$dist/msmq_${version}_$arch.deb" >/dev/null
}

for platform in "${platforms[@]}"; do
  os=${platform%/*} arch=${platform#*/}
  name=msmq_${version}_${os}_$arch
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath="${TRIMPATH:-true}" -o "$work/$name/" \
    -ldflags "-s -w -X github.com/msmq/msmq/internal/version.release=v$version" ./cmd/msmq ./cmd/mqsniff
  cp LICENSE packaging/msmq.yaml "$work/$name"
  if [ "$os" = windows ]; then
    rm -f "$dist/$name.zip"
    (cd "$work" && zip -qr "$dist/$name.zip" "$name")
  else
    tar -C "$work" -czf "$dist/$name.tar.gz" "$name"
  fi
  [ "$os" != linux ] || deb "$work/$name" "$arch"
done
cd "$dist"
sha256sum "msmq_${version}_"* | tee SHA256SUMS
