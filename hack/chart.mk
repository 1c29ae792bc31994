# What a release consists of, and what the chart's tests need.

# The chart looks for this name by default.
IMAGE ?= localhost/lockstep:$(shell sed -n 's/^appVersion: //p' charts/lockstep/Chart.yaml)
CHART_VERSION := $(shell sed -n 's/^version: //p' charts/lockstep/Chart.yaml)
# The supported versions of Kubernetes, newest first. Their admission policies differ, so each gets a plain manifest.
MANIFEST_VERSIONS := 1.37 1.36 1.35 1.34
ARCHS ?= amd64 arm64
DIST ?= dist
# Helm appends the chart's name, so this must differ from the image's directory.
CHART_REPOSITORY ?= oci://$(dir $(IMAGE))charts
# Passed to `helm push`, as in HELM_PUSH_FLAGS=--plain-http.
HELM_PUSH_FLAGS ?=

# The systems for which kubectl-lockstep is built, and where its archives will be published.
PLUGIN_PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
PLUGIN_URL ?= https://$(MODULE)/releases/download/v$(CHART_VERSION)

.PHONY: dist dist-programs image plugin test-image

dist: image plugin bin/helm ## Write the chart, plain manifests, the images, the kubectl plugin and checksums to dist/; PUSH=1 also pushes image and chart
	@hack/dist.sh '$(DIST)' '$(IMAGE)' '$(CHART_VERSION)' '$(MANIFEST_VERSIONS)' $(ARCHS:%=lockstep-%.tar) \
	  $(PLUGIN_PLATFORMS:%=kubectl-lockstep-%.tar.gz) lockstep-krew.yaml
ifeq ($(PUSH),1)
	bin/helm push '$(DIST)/lockstep-$(CHART_VERSION).tgz' '$(CHART_REPOSITORY)' $(HELM_PUSH_FLAGS)
endif

# The programs that `make dist` builds when a test runs it for this machine.
dist-programs: bin/image bin/registry
	@$(MAKE) --no-print-directory bin/linux/$$(go env GOARCH) bin/plugin/linux-$$(go env GOARCH)

bin/image: FORCE
	@hack/build.sh $@ -C hack/image -o $(CURDIR)/$@ .

image: $(ARCHS:%=bin/linux/%) bin/image ## Write dist/lockstep-<arch>.tar for each of ARCHS; PUSH=1 also pushes IMAGE
	@mkdir -p '$(DIST)'
	@bin/image -name '$(IMAGE)' -version '$(VERSION)' -bin bin/linux -dir '$(DIST)' $(if $(filter 1,$(PUSH)),-push) $(ARCHS)

# The image has no use for debug information, and stack traces do not need it.
$(ARCHS:%=bin/linux/%): bin/linux/%: FORCE
	@for program in scheduler controller; do \
	  GOOS=linux GOARCH=$* hack/build.sh $@/lockstep-$$program -ldflags '-s -w $(LDFLAGS)' -o $@/lockstep-$$program ./cmd/$$program || exit; \
	done

plugin: $(PLUGIN_PLATFORMS:%=bin/plugin/%) ## Write kubectl-lockstep for each of PLUGIN_PLATFORMS, and its krew manifest, to dist/
	@hack/dist-plugin.sh '$(DIST)' '$(CHART_VERSION)' '$(PLUGIN_URL)' $(PLUGIN_PLATFORMS)

$(PLUGIN_PLATFORMS:%=bin/plugin/%): bin/plugin/%: FORCE
	@GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) hack/build.sh $@ -ldflags '-s -w $(LDFLAGS)' -o $@/ ./cmd/kubectl-lockstep

bin/registry: FORCE
	@hack/build.sh $@ -C hack/image -o $(CURDIR)/$@ ./registry

# One module pins both, so that Helm 3 reuses what Helm 4 has compiled.
bin/helm: PACKAGE := helm.sh/helm/v4/cmd/helm
bin/helm3: PACKAGE := helm.sh/helm/v3/cmd/helm
# Unless the linker says otherwise, as it does for Helm's own releases, Helm 3 renders for Kubernetes 1.20.
bin/helm3: HELM_LDFLAGS := $(foreach package,chartutil lint/rules,-X helm.sh/helm/v3/pkg/$(package).k8sVersionMinor=$(call kubernetes_number,2))
bin/helm bin/helm3: hack/tools/helm/go.mod
	@hack/build.sh $@ -C $(<D) -ldflags '-s -w $(HELM_LDFLAGS)' -o $(CURDIR)/$@ $(PACKAGE)
	@touch $@

test: test-image
test-integration: bin/helm bin/helm3 bin/registry

test-image:
	cd hack/image && $(GO_TEST) $(TESTFLAGS) ./...
