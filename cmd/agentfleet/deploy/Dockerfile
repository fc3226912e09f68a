# From the repository's root:
#   docker build -f cmd/agentfleet/deploy/Dockerfile -t agentfleet .

FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /built/ ./cmd/agentfleet

# No agent runs here, so there is no runtime and no git.
FROM debian:trixie-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /built/agentfleet /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/agentfleet"]
