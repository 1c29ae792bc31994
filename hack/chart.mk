# The container image, and what the chart's tests need.

# The chart looks for this name by default.
IMAGE ?= localhost/lockstep:$(shell sed -n 's/^appVersion: //p' charts/lockstep/Chart.yaml)
ARCHS ?= amd64 arm64

.PHONY: image test-image

image: $(ARCHS:%=dist/%) ## Write dist/lockstep-<arch>.tar for each of ARCHS; PUSH=1 also pushes IMAGE
	@hack/build.sh bin/image -C hack/image -o $(CURDIR)/bin/image .
	@bin/image -name '$(IMAGE)' -version '$(VERSION)' -dir dist $(if $(filter 1,$(PUSH)),-push) $(ARCHS)

# The image has no use for debug information, and stack traces do not need it.
$(ARCHS:%=dist/%): dist/%: FORCE
	@for program in scheduler controller; do \
	  GOOS=linux GOARCH=$* hack/build.sh $@/lockstep-$$program -ldflags '-s -w $(LDFLAGS)' -o $@/lockstep-$$program ./cmd/$$program || exit; \
	done

test: test-image
test-integration: bin/helm

test-image:
	go -C hack/image test $(TESTFLAGS) ./...
