# Other systems must build, and the codecs' length arithmetic must hold in 32 bits.
for platform in windows/amd64 darwin/arm64 linux/arm64 linux/386; do
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build ./...
done
if [ "$(go env GOARCH)" = amd64 ]; then
  CGO_ENABLED=0 GOARCH=386 go test ./wire ./packet
fi
