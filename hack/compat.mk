# The check that what is released still works, and the record that it reads. See docs/development.md.

.PHONY: verify-compat record-release test-compat

bin/compat: FORCE
	@hack/build.sh $@ -C hack/compat -o $(CURDIR)/$@ .

verify-compat: build bin/compat bin/helm ## Fail if something that is released no longer works
	@bin/compat

record-release: build bin/compat bin/helm ## Record this tree as released, unless it breaks an earlier release
	@bin/compat -record

test: test-compat

test-compat: bin/helm
	cd hack/compat && $(GO_TEST) $(TESTFLAGS) ./...
