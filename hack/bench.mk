# Passed to the benchmark, as in BENCHFLAGS='-workloads one-huge-gang -repeats 3'. BENCHFLAGS=-h lists them.
BENCHFLAGS ?=

.PHONY: bench

bin/bench: FORCE
	@hack/build.sh $@ -o $@ ./hack/bench

bench: build bin/etcd bin/kube-apiserver bin/kube-scheduler bin/bench ## Time Lockstep against other schedulers; see docs/performance.md
	@bin/bench $(BENCHFLAGS)
