GO      ?= go
LINT    := $(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
FUZZ    ?= 30s
# go test would vet every dependency again. The lint target runs all of vet.
TEST    := $(GO) test -count=1 -vet=off
NODE_DIR ?= $(CURDIR)/bin/.node

.PHONY: help build runtime demo test race lint verify properties simulate explore mutants fuzz browser-test mcp-test postgres-test fleet-faults bench-fleet bench-binaries bench bench-peers bench-wide soak image-test root-test kube-test node-test llama-test dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## /{printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build agenthost, agentctl and agentfleet into bin/
	$(GO) build -o bin/ ./cmd/agenthost ./cmd/agentctl ./cmd/agentfleet

runtime: build ## Fetch and verify the pinned Copilot runtime
	bin/agentctl runtime install

demo: build ## Watch the real runtime create a file and run a command
	@dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && mkdir "$$dir/workspace" && \
	XDG_CONFIG_HOME="$$dir" bin/agentctl run --dir "$$dir/state" --workspace "$$dir/workspace" "Create a file, then read it with the shell." && \
	printf '\n== hello.txt, in the workspace\n' && cat "$$dir/workspace/hello.txt" && \
	printf '\n== What Orchestrator authorised\n' && bin/agentctl journal --actions --dir "$$dir/state" && \
	printf '\n== What Events recorded\n' && bin/agentctl journal --dir "$$dir/state" && \
	printf '\n== What it cost\n' && bin/agentctl usage --dir "$$dir/state"

test: runtime ## Run every test, on the real runtime
	$(TEST) ./...

# GOFLAGS reaches the hosts that the end-to-end tests build, too. The detector needs a C compiler.
race: export GOFLAGS := $(GOFLAGS) -race
race: ## Run the runner, the owners and some end-to-end tests under the race detector
	$(TEST) ./effects ./effects/tasks ./effects/gate/... ./cmd/internal/owners/...
	$(TEST) -run '^Test(Stream|Cancel|Approval|OfFiftyCalls|ARefreshRotates|ASuspendDrains|OneMessageID|ARuntimeThatDies|LosingTheLease)' ./cmd/internal/e2e ./cmd/internal/e2e/a2a

lint: ## Run golangci-lint and go vet
	$(LINT) run
	$(GO) vet ./...

verify: properties simulate explore mutants fuzz ## Rerun all the evidence in docs/internals.md

properties: ## Run the stateful properties at length, from a new seed
	RAPID_CHECKS=2000 RAPID_SEED=$$(date +%s) $(TEST) -run 'Properties|AnySequence' ./effects ./states/...

simulate: build ## Run the pure core in many seeded worlds
	bin/agentctl simulate

explore: build ## Walk every interleaving within the stated bounds
	bin/agentctl explore

mutants: ## Apply real faults to the source, and demand that each is caught
	$(GO) run ./cmd/internal/mutants

fuzz: ## Fuzz our own parsers, each for FUZZ (default 30s)
	$(GO) test -run '^$$' -fuzz . -fuzztime $(FUZZ) ./spec/wire
	$(GO) test -run '^$$' -fuzz . -fuzztime $(FUZZ) ./effects/conversation/cache
	$(GO) test -run '^$$' -fuzz . -fuzztime $(FUZZ) ./effects/gate/model
	$(GO) test -run '^$$' -fuzz . -fuzztime $(FUZZ) ./effects/gate/tool/rules
	$(GO) test -run '^$$' -fuzz . -fuzztime $(FUZZ) ./effects/sandbox/gitdir

browser-test: runtime ## Test the inspector in headless Chromium
	$(TEST) -tags browser -run ThePage ./cmd/internal/e2e/observe

mcp-test: export PATH := $(CURDIR)/bin/.mcp/node_modules/.bin:$(PATH)
mcp-test: runtime ## Test against MCP's reference servers and conformance suite, on Node.js 22 from npm
	mkdir -p bin/.mcp && cp cmd/internal/e2e/mcp/testdata/package*.json bin/.mcp
	cd bin/.mcp && npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
	$(TEST) -tags peers -run 'Reference|Everything|Npx|Conformance' ./cmd/internal/e2e/mcp

postgres-test: runtime ## Test the store and the fleet on a real PostgreSQL, which must be installed
	$(TEST) -tags postgres ./cmd/internal/owners/store/postgres ./cmd/internal/e2e/faults

fleet-faults: runtime ## Send 2,000 messages while replicas, hosts and PostgreSQL are killed; ARGS=-seed=N
	$(TEST) -v -timeout 30m -tags postgres ./cmd/internal/e2e/faults -users 20 -messages 2000 -rounds 4 $(ARGS)

image-test: runtime ## Run the image's layout as PID 1; needs root or user namespaces
	$(TEST) -tags image -run Image ./cmd/agenthost/deploy

root-test: ## Test what only root can set up
	$(TEST) -tags root -run Root ./effects/sandbox

kube-test: export PATH := $(PATH):$(CURDIR)/bin/.kube/bin
kube-test: ## Validate the Kubernetes files against a real API server
	command -v kube-apiserver && command -v etcd && command -v kubectl || \
	micromamba create -y -q -p $(CURDIR)/bin/.kube --override-channels -c conda-forge kubernetes-server kubernetes-client etcd
	$(TEST) -v -tags kube -run APIServer ./cmd/agenthost/deploy

node-test: scripts := $(CURDIR)/cmd/agentfleet/deploy/node
node-test: ## Build both images, and run the Kubernetes files on a real node; needs root
	$(scripts)/fetch.sh $(NODE_DIR)
	$(scripts)/images.sh $(NODE_DIR) agenthost agentfleet
	$(TEST) -v -tags node -run Node -exec '$(scripts)/seal.sh $(NODE_DIR) $(scripts)/boot.sh' ./cmd/agentfleet

llama-test: export PATH := $(PATH):$(CURDIR)/bin/.llama/bin
llama-test: runtime ## Run turns against the real llama-server, on its three wire formats
	command -v llama-server || micromamba create -y -q -p $(CURDIR)/bin/.llama --override-channels -c conda-forge 'llama.cpp=*=cpu*'
	$(TEST) -v -tags llama ./cmd/internal/e2e/llama

# An archive is named after the version that go stamped into its binaries.
dist: ## Build static archives for amd64 and arm64, with checksums, into dist/
	rm -rf dist
	set -e; for arch in amd64 arm64; do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch $(GO) build -buildvcs=true -trimpath -ldflags='-s -w' -o dist/$$arch/ ./cmd/agenthost ./cmd/agentctl ./cmd/agentfleet; \
		version=$$($(GO) version -m dist/$$arch/agenthost | awk '$$1 == "mod" {print $$3}' | tr -d '()'); \
		tar -czf dist/agenthost_$${version}_linux_$$arch.tar.gz --owner=0 --group=0 --mode=0755 -C dist/$$arch agenthost agentctl agentfleet; \
		rm -r dist/$$arch; \
	done
	cd dist && sha256sum *.tar.gz | tee SHA256SUMS

# The benchmarks run the binaries as dist ships them. ARGS=--help lists their options.
bench-binaries:
	CGO_ENABLED=0 $(GO) build -trimpath -ldflags='-s -w' -o bin/bench/ ./cmd/agenthost ./cmd/agentctl ./cmd/agentfleet ./cmd/bench
	CGO_ENABLED=0 $(GO) build -trimpath -ldflags='-s -w' -o bin/bench/stock cmd/bench/stock.go cmd/bench/bare.go

bench: bench-binaries ## Measure the host against its goals, beside the bare SDK and a stock A2A server
	bin/bench/bench goals $(ARGS)

bench-peers: runtime bench-binaries ## Time agentctl run beside Codex and Copilot CLI from npm, with only loopback; needs unshare and ip
	npm install --prefix bin/.peers --ignore-scripts --no-audit --no-fund --loglevel=error @openai/codex@0.177.4 @github/copilot@1.0.102
	unshare --map-current-user --keep-caps --net sh -c 'ip link set lo up && exec bin/bench/bench peers bin/.peers/node_modules $(ARGS)'

bench-wide: bench-binaries ## Time each interface on small and large inputs
	bin/bench/bench wide $(ARGS)
	$(if $(ARGS),,$(GO) test -run '^$$' -bench Collect -benchtime 2x ./effects/collect)

bench-fleet: bench-binaries ## Measure a fleet on PostgreSQL, with 50 live and 10,000 sleeping sessions
	bin/bench/bench fleet $(ARGS)

soak: bench-binaries ## Run 5,000 turns with faults, and fail if the host grows
	bin/bench/bench soak $(ARGS)

clean: ## Remove what was built
	rm -rf bin dist
