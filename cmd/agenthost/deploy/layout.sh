#!/bin/sh
# Usage: layout.sh AGENTHOST AGENTCTL ROOT
# Puts under ROOT all that the image adds to its base. The Dockerfile and the tests both run it.
set -eu
umask 022
agenthost=$1 agentctl=$2 root=$3

install -D -m 0755 "$agenthost" "$root/app/agenthost"
AGENTHOST_RUNTIME_DIR="$root/app" "$agentctl" runtime install

# Environment starts collectors as "dotnet Agentweaver.AgentHost.dll", and agenthost skips that argument.
mkdir -p "$root/usr/local/bin"
ln -s /app/agenthost "$root/usr/local/bin/dotnet"
