# The real Karpenter, for the tests of `make test-operators`. See "Node autoscalers" in docs/install.md.

.PHONY: lint-autoscalers

test-operators: bin/operators/karpenter
lint-operators: lint-autoscalers

# This keeps `make verify` from downloading the module. The assignment in operators.mk, which is read later, would replace a plain one.
verify: OPERATOR_MODULES += hack/tools/karpenter

bin/operators/karpenter: hack/tools/karpenter/go.mod hack/tools/karpenter/main.go
	@hack/build.sh $@ -C $(<D) -ldflags '-s -w' -o $(CURDIR)/$@ .
	@touch $@

lint-autoscalers: bin/golangci-lint
	cd hack/tools/karpenter && go vet ./... && $(CURDIR)/bin/golangci-lint run ./... && go mod tidy -diff
