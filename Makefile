# build, run and test need only Go and make. docs/development.md has the rest.

PKGS ?= ./...
TESTFLAGS ?=
ARGS ?=

# Property tests repeat exactly; another seed explores further.
export RAPID_SEED ?= 1
export RAPID_NOFAILFILE ?= true

LINT := .tools/bin/golangci-lint

.DEFAULT_GOAL := help
.PHONY: help build run test lint tools test-stack

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-11s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/casement
	CGO_ENABLED=0 go build -o bin/ ./cmd/casement

run: build ## Serve on ./casement-data; ARGS adds flags
	bin/casement serve $(ARGS)

test: ## Run the tests that need only Go; PKGS and TESTFLAGS narrow or change the run
	go test $(TESTFLAGS) $(PKGS)

lint: $(LINT) ## Lint PKGS, tests included
	$(LINT) run $(PKGS)

tools: ## Install the programs that test-stack runs
	tools/install

# Go's test cache cannot see a change in another program, hence -count=1.
test-stack: tools ## Run the tests against real programs too: MinIO, collectd, DuckDB, the Java client
	go test -tags stack -count=1 $(TESTFLAGS) $(PKGS)

# The linter has its own module file, so that its dependencies stay out of go.mod.
$(LINT): tools/lint.mod tools/lint.sum
	CGO_ENABLED=0 nice go build -modfile=tools/lint.mod -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
	@touch $@
