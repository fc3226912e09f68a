# From the repository's root:
#   docker build -f cmd/agenthost/deploy/Dockerfile -t agenthost .

FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /built/ ./cmd/agenthost ./cmd/agentctl

# npm fetches the runtime, and stays behind in this stage with agentctl.
FROM node:22-trixie-slim AS layout
COPY --from=build /built/ /built/
COPY cmd/agenthost/deploy/layout.sh /
RUN sh /layout.sh /built/agenthost /built/agentctl /layout

# The runtime needs glibc, its shell tool bash, and the workspace collector git.
# A volume at /workspace belongs to root, which git would distrust.
# Agentweaver mounts its volume below that folder, and runs the host as another user.
FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 agenthost \
 && useradd --uid 65532 --gid 65532 --home-dir /state --no-create-home agenthost \
 && install -d -o 65532 -g 65532 -m 0700 /state \
 && install -d -o 65532 -g 65532 -m 0755 /workspace \
 && git config --system safe.directory /workspace \
 && git config --system --add safe.directory '/workspace/*'
COPY --from=layout /layout/ /
ENV PATH=/usr/local/bin:/usr/bin:/bin
ENV LANG=C.UTF-8
ENV AgentHost__PrivateStateDirectory=/state
ENV AgentHost__WorkingDirectory=/workspace
USER 65532:65532
WORKDIR /app
EXPOSE 8443
ENTRYPOINT ["/app/agenthost"]
