# How long load and faults last, and the seed of their choices. Without a seed, one is drawn and printed.
DURATION ?= 10m
SEED ?=

.PHONY: soak

bin/soak: FORCE
	@hack/build.sh $@ -o $@ ./hack/soak

ifeq ($(RACE),1)
soak: build-race
soak: export LOCKSTEP_BINARIES := $(CURDIR)/bin/race
else
soak: build
endif

soak: bin/etcd bin/kube-apiserver bin/soak ## Run load and faults for DURATION, with SEED; see docs/soak.md
	@bin/soak -duration $(DURATION) $(if $(SEED),-seed $(SEED))
