# From the project's root: docker build -f packaging/Dockerfile -t msmq .
# This file has not been built or run by the project's tests.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH VERSION
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /image/usr/bin/ \
      -ldflags "-s -w -X github.com/msmq/msmq/internal/version.release=$VERSION" ./cmd/msmq ./cmd/mqsniff \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp \
 && install -d -o 65532 -g 65532 /image/data

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
# The server refuses to start until MSMQ_ALLOW or a config file says who may connect.
ENV PATH=/usr/bin MSMQ_DIR=/data/msmq MSMQ_LISTEN=0.0.0.0:1801
VOLUME /data
EXPOSE 1801
ENTRYPOINT ["msmq"]
CMD ["serve"]
