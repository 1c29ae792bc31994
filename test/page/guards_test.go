package page_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestOnlyTheWholeAddressGetsData(t *testing.T) {
	e := parallel(t)
	address := e.parse(e.startUI().address)
	for _, c := range []struct {
		name, path, host, origin string
		code                     int
	}{
		{name: "the address", path: address.Path, code: http.StatusOK},
		{name: "no token", path: "/", code: http.StatusForbidden},
		{name: "the token of another start", path: e.parse(e.startUI().address).Path, code: http.StatusForbidden},
		{name: "another host", path: address.Path, host: "rebound.example:" + address.Port(), code: http.StatusForbidden},
		{name: "another origin", path: address.Path, origin: "https://other.example", code: http.StatusForbidden},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address.Host+c.path+"line", nil)
		e.Must(err)
		request.Host = c.host
		if c.origin != "" {
			request.Header.Set("Origin", c.origin)
		}
		response, err := http.DefaultClient.Do(request)
		e.Must(err)
		body, err := io.ReadAll(response.Body)
		e.Must(err)
		e.Must(response.Body.Close())
		if response.StatusCode != c.code || strings.Contains(string(body), "detector") != (c.code == http.StatusOK) {
			t.Errorf("with %s, the answer is %s: %s", c.name, response.Status, body)
		}
	}
}

// Even a site that knows the address can only link to it.
func TestAnotherSiteCanNeitherReadNorFrame(t *testing.T) {
	e := parallel(t)
	ui := e.startUI()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><main><a href="%s">The page</a></main><iframe src="%[1]s"></iframe>`, ui.address)
	}))
	e.Cleanup(site.Close)
	tab := e.newTab()
	messages := chromedp.Console(tab.ctx)
	tab.visit(site.URL)
	for message, err := range messages {
		e.Must(err)
		if strings.Contains(message.Text, "frame-ancestors") {
			break
		}
	}
	tab.run(fmt.Sprintf(`fetch(%q).then(() => window.outcome = "read", () => window.outcome = "refused")`, ui.address))
	tab.awaitValue("window.outcome", "^refused$")
	tab.follow("The page")
	tab.sees(".totals", "32 nvidia.com/gpu")
}

func TestBadFlagsGiveOneLine(t *testing.T) {
	e := parallel(t)
	taken := e.parse(e.startUI().address).Port()
	for flag, cause := range map[string]string{
		"--port=" + taken:            "cannot serve the page",
		"--port=70000":               "--port",
		"--resource=example.com/tpu": "the cluster has: nvidia.com/gpu",
	} {
		code, printed := e.AwaitExit(e.launchUI(flag))
		if code == 0 || !regexp.MustCompile(`^error: .*`+cause+`.*\n$`).MatchString(printed) {
			t.Errorf("with %s, the plugin exits with %d and prints %q", flag, code, printed)
		}
	}
}
