# Other systems must build. Nothing runs these builds, so they are not optimized.
for platform in windows/amd64 darwin/arm64 linux/arm64; do
  GOOS=${platform%/*} GOARCH=${platform#*/} go build -gcflags='all=-N -l -dwarf=false' ./...
done

# The codecs' length arithmetic must hold in 32 bits.
export GOOS=linux GOARCH=386
go build ./...
if [ "$(go env GOHOSTARCH)" = amd64 ]; then
  go test ./wire ./packet
fi
