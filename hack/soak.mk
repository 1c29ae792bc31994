# The seed of the histories and the faults. Without one, it is drawn and printed.
SEED ?=
# The name of one history to play alone, such as r2h07.
HISTORY ?=
# Passed to the soak, as in SOAKFLAGS='-rounds 2'. SOAKFLAGS=-h lists them.
SOAKFLAGS ?=

.PHONY: soak

bin/soak: FORCE
	@hack/build.sh $@ -o $@ ./hack/soak

ifeq ($(RACE),1)
soak: build-race
soak: export LOCKSTEP_BINARIES := $(CURDIR)/bin/race
else
soak: build
endif

soak: bin/etcd bin/kube-apiserver bin/kube-controller-manager bin/soak ## Play random histories under faults, with SEED; see docs/soak.md
	@bin/soak $(if $(SEED),-seed $(SEED)) $(if $(HISTORY),-history $(HISTORY)) $(SOAKFLAGS)
