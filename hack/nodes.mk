# The tests on real kubelets, containerd and runc. See docs/nodes.md.

.PHONY: test-nodes nodes-preflight

# The first prerequisite, so that nobody waits for a build only to be refused.
nodes-preflight:
	@test "$$(uname -s)" = Linux && test "$$(id -u)" = 0 || \
	  { echo 'make test-nodes needs root on Linux, to make namespaces and cgroups. See docs/nodes.md.' >&2; exit 1; }

bin/runtime: hack/runtime.sh
	@hack/runtime.sh $@

bin/testnode: FORCE
	@hack/build.sh $@ -o $@ ./hack/testnode

# The tests run `make dist` where there is no network, so its programs are built first. They mostly wait, so several run for each core.
test-nodes: nodes-preflight tools bin/kubelet bin/runtime bin/testnode bin/helm dist-programs ## Install the chart on real kubelets and run jobs there; needs root
	$(GO_TEST) -count 1 -parallel 5 -timeout 30m -v $(TESTFLAGS) ./test/nodes -nodes
