# The trace, the Teams, the NodeReservations, the number of nodes and the scheduler's configuration. Without a trace, one is made up.
TRACE ?=
TEAMS ?=
RESERVATIONS ?=
NODES ?=
CONFIG ?= config/scheduler.yaml
# Passed to the replay, as in REPLAYFLAGS='-gpus-per-node 4 -ignore-limits'. REPLAYFLAGS=-h lists them.
REPLAYFLAGS ?=

.PHONY: replay

bin/replay: FORCE
	@hack/build.sh $@ -o $@ ./hack/replay

test-integration: bin/replay

replay: bin/replay ## Play the jobs in TRACE on NODES nodes with TEAMS, RESERVATIONS and CONFIG, on a virtual clock
	@bin/replay -config "$(CONFIG)" $(if $(TRACE),-trace "$(TRACE)") $(if $(TEAMS),-teams "$(TEAMS)") $(if $(RESERVATIONS),-reservations "$(RESERVATIONS)") $(if $(NODES),-nodes "$(NODES)") $(REPLAYFLAGS)
