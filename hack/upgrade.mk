# The release from which test/install upgrades: its chart and its programs, made from git history.

RELEASED_COMMIT := 50e2dab70f27bfcf8ae12d77024681aadc644fa0

bin/released: hack/upgrade.mk hack/build-released.sh
	@hack/build-released.sh $(RELEASED_COMMIT) $@

test-integration: bin/released
