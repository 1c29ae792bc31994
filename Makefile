# `make help` lists the targets. Everything but test-nodes' container runtime is fetched through Go modules and built into bin/.

MODULE := github.com/lockstep-scheduler/lockstep
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# Without these, Kubernetes' code calls itself v0.0.0-master, which kubectl and Kueue cannot parse. A module has no commit to give.
KUBERNETES_VERSION := $(shell awk '$$1 == "k8s.io/kubernetes" { print $$2 }' go.mod)
kubernetes_number = $(word $(1),$(subst ., ,$(KUBERNETES_VERSION:v%=%)))
KUBERNETES_LDFLAGS := $(strip $(foreach package,k8s.io/component-base/version k8s.io/client-go/pkg/version, \
  -X $(package).gitVersion=$(KUBERNETES_VERSION) -X $(package).gitCommit= \
  -X $(package).gitMajor=$(call kubernetes_number,1) -X $(package).gitMinor=$(call kubernetes_number,2)))
LDFLAGS = -X $(MODULE)/internal/process/version.version=$(VERSION) $(KUBERNETES_LDFLAGS)

# RACE=0 tests without the race detector, which needs a C compiler and a second compile of Kubernetes.
RACE ?= 1
# Passed to `go test`, as in TESTFLAGS='-v -run Preempt'.
TESTFLAGS ?=
INTEGRATION ?= ./test/...

# Each distinct set of build flags compiles Kubernetes again, so there are only two: these, and -race.
export CGO_ENABLED := 0

# `make lint` runs go vet. Under `go test` it would go through all of Kubernetes again, for each set of flags.
GO_TEST := go test -vet=off

# The modules that hold our own code.
MODULES := . $(dir $(wildcard hack/*/go.mod))
KUBERNETES := bin/kube-apiserver bin/kube-controller-manager bin/kube-scheduler bin/kubectl

.DEFAULT_GOAL := build
.DELETE_ON_ERROR:
.PHONY: help build build-race tools demo cluster test test-unit test-integration lint generate verify clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: bin/kubectl-lockstep ## Build bin/lockstep-scheduler, bin/lockstep-controller and bin/kubectl-lockstep
	@hack/build.sh bin/lockstep-scheduler -ldflags '$(LDFLAGS)' -o bin/lockstep-scheduler ./cmd/scheduler
	@hack/build.sh bin/lockstep-controller -ldflags '$(LDFLAGS)' -o bin/lockstep-controller ./cmd/controller

bin/kubectl-lockstep: FORCE
	@hack/build.sh $@ -ldflags '$(LDFLAGS)' -o $@ ./cmd/kubectl-lockstep

build-race: export CGO_ENABLED := 1
build-race:
	@hack/build.sh bin/race/lockstep-scheduler -race -ldflags '$(LDFLAGS)' -o bin/race/lockstep-scheduler ./cmd/scheduler
	@hack/build.sh bin/race/lockstep-controller -race -ldflags '$(LDFLAGS)' -o bin/race/lockstep-controller ./cmd/controller

tools: bin/etcd $(KUBERNETES) ## Build etcd, the Kubernetes control plane and kubectl

bin/etcd: go.mod
	@hack/build.sh $@ -ldflags '-s -w' -o $@ go.etcd.io/etcd/server/v3
	@touch $@

$(KUBERNETES) bin/kubelet: bin/%: go.mod Makefile
	@hack/build.sh $@ -ldflags '-s -w $(KUBERNETES_LDFLAGS)' -o $@ k8s.io/kubernetes/cmd/$*
	@touch $@

# A tool with dependencies of its own is pinned in hack/tools/<name>/go.mod.
bin/%: hack/tools/%/go.mod
	@hack/build.sh $@ -C $(<D) -ldflags '-s -w' -o $(CURDIR)/$@ tool
	@touch $@

bin/demo: FORCE
	@hack/build.sh $@ -o $@ ./hack/demo

bin/extended-scheduler: FORCE
	@hack/build.sh $@ -o $@ ./test/scheduling/extended

.PHONY: FORCE

demo cluster: build bin/etcd bin/kube-apiserver bin/kube-controller-manager bin/kubectl bin/demo

demo: ## Watch Jobs start as gangs on a local control plane
	@bin/demo

cluster: ## Keep the demo's cluster running, to try things with kubectl; FILL=1 makes it large and busy
	@bin/demo -idle $(if $(filter 1,$(FILL)),-fill)

test: test-unit test-integration ## Run all tests; RACE=0 turns the race detector off

ifeq ($(RACE),1)
UNIT_TEST := CGO_ENABLED=1 $(GO_TEST) -race
test-unit test-integration: build-race
test-unit test-integration: export LOCKSTEP_BINARIES := $(CURDIR)/bin/race
else
UNIT_TEST := $(GO_TEST)
endif

test-unit: ## Run the tests outside test/
	$(UNIT_TEST) -timeout 20m $(TESTFLAGS) $$(go list ./... | grep -v '^$(MODULE)/test/')

# The test cache cannot tell that a binary has changed, and one control plane at a time is enough for a small machine.
test-integration: build tools bin/demo bin/extended-scheduler ## Run the tests in test/: the real binaries against a real API server
	$(GO_TEST) -count 1 -p 1 -timeout 40m $(TESTFLAGS) $(INTEGRATION)

lint: bin/golangci-lint ## Run go vet and golangci-lint
	for module in $(MODULES); do (cd $$module && go vet ./... && $(CURDIR)/bin/golangci-lint run ./...) || exit 1; done

generate: ## Regenerate the CRDs, the clients, the API reference and the chart's copies of config/
	hack/generate.sh

verify: verify-compat ## Fail if a release is broken, a generated file is stale or a go.mod is untidy
	hack/generate.sh --verify
	for module in $(MODULES) $(filter-out $(OPERATOR_MODULES),$(wildcard hack/tools/*)); do go -C $$module mod tidy -diff || exit 1; done

clean: ## Remove what was built
	rm -rf bin dist

-include hack/*.mk
