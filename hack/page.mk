# The tests of `kubectl lockstep ui` in a real browser. See docs/development.md.

# Chromium or Chrome, by its path or its name on PATH. Nothing downloads one.
CHROMIUM ?= chromium
# Where `make screenshots` puts those that are not committed.
SCREENSHOTS ?= dist/screenshots

.PHONY: test-page screenshots

test-page: build tools bin/helm ## Use the page of `kubectl lockstep ui` in CHROMIUM, against a real API server
	$(GO_TEST) -count 1 -parallel 4 -timeout 10m $(TESTFLAGS) ./test/page -chromium '$(CHROMIUM)'

screenshots: ## Draw docs/page.png again, and each view of the page in SCREENSHOTS
	go run ./hack/screenshots -chromium '$(CHROMIUM)' -dir '$(SCREENSHOTS)'
	cp '$(SCREENSHOTS)/overview-light.png' docs/page.png
