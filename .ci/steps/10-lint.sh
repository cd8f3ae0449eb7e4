# Formatting, go vet and golangci-lint, on every module, tests included.
version=2.15.0
if ! golangci-lint version 2>/dev/null | grep -q "version v\?$version"; then
  GOBIN="$PWD/bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
  PATH="$PWD/bin:$PATH"
fi

unformatted=$(git ls-files -z '*.go' | xargs -0 gofmt -l)
[ -z "$unformatted" ] || { echo "not formatted with gofmt: $unformatted"; exit 1; }

for module in $(git ls-files go.mod '*/go.mod'); do
  (cd "$(dirname "$module")" && go vet ./... && golangci-lint run --allow-serial-runners ./...)
done
