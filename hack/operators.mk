# The real operators, and the tests that run them. See docs/operators.md.

.PHONY: operators test-operators lint-operators

# No target outside this file downloads or compiles these.
OPERATOR_MODULES := hack/tools/operators hack/tools/kueue
OPERATORS := $(addprefix bin/operators/,jobset lws mpi kuberay training kueue trainer spark)

bin/operators/jobset: PACKAGE := sigs.k8s.io/jobset
bin/operators/lws: PACKAGE := sigs.k8s.io/lws/cmd
bin/operators/mpi: PACKAGE := ./mpi
bin/operators/kuberay: PACKAGE := github.com/ray-project/kuberay/ray-operator
bin/operators/training: PACKAGE := ./training
bin/operators/kueue: PACKAGE := sigs.k8s.io/kueue/cmd/kueue
# Without this, Kueue compiles kube-scheduler too, for a feature that is off.
bin/operators/kueue: TAGS := exclude_scheduler_library
bin/operators/trainer: PACKAGE := github.com/kubeflow/trainer/v2/cmd/trainer-controller-manager
bin/operators/spark: PACKAGE := ./spark

$(addprefix bin/operators/,jobset lws mpi kuberay training): hack/tools/operators/go.mod
bin/operators/mpi: hack/tools/operators/mpi/main.go
bin/operators/training: hack/tools/operators/training/main.go
$(addprefix bin/operators/,kueue trainer spark): hack/tools/kueue/go.mod
bin/operators/spark: hack/tools/kueue/spark/main.go

$(OPERATORS):
	@hack/build.sh $@ -C $(dir $(filter %/go.mod,$^)) -tags '$(TAGS)' -ldflags '-s -w' -o $(CURDIR)/$@ $(PACKAGE)
	@touch $@

operators: $(OPERATORS)

test-operators: build tools bin/helm operators ## Apply the recipes of docs/operators.md, with the real operators
	$(GO_TEST) -count 1 -timeout 30m $(TESTFLAGS) ./test/operators -operators

lint-operators: bin/golangci-lint ## Lint our code in the operators' modules, and fail if their go.mod is untidy
	for module in $(OPERATOR_MODULES); do (cd $$module && go vet ./... && $(CURDIR)/bin/golangci-lint run ./... && go mod tidy -diff) || exit 1; done
