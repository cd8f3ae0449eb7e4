# Formatting, go vet and golangci-lint, on every module, tests included.
source .ci/lib.sh
need_conda golangci-lint 2.12
PATH=$conda_cache/golangci-lint/bin:$PATH
# Its cache holds absolute paths. Shared with a checkout that is gone, it would miss the nolint comments.
export GOLANGCI_LINT_CACHE=$PWD/bin/lint-cache

unformatted=$(git ls-files -z '*.go' | xargs -0 gofmt -l)
[ -z "$unformatted" ] || { echo "not formatted with gofmt: $unformatted"; exit 1; }

for module in $(git ls-files go.mod '*/go.mod'); do
  (cd "$(dirname "$module")" && go vet ./... && GOGC=400 golangci-lint run --allow-serial-runners ./...)
done
