package page

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestGuard(t *testing.T) {
	const own = "http://127.0.0.1:8000"
	guarded := guard("TOKEN", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "data") }))
	type headers = map[string]string
	for name, c := range map[string]struct {
		method, address string
		headers         headers
		code            int
	}{
		"the address":               {"GET", own + "/TOKEN/", nil, 200},
		"a forwarded port":          {"GET", "http://localhost:9000/TOKEN/line", nil, 200},
		"its own script":            {"GET", own + "/TOKEN/", headers{"Origin": own, "Sec-Fetch-Site": "same-origin"}, 200},
		"a link":                    {"GET", own + "/TOKEN/", headers{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200},
		"no slash":                  {"GET", own + "/TOKEN", nil, 302},
		"no token":                  {"GET", own + "/line", nil, 403},
		"a part of the token":       {"GET", own + "/TOKE/", nil, 403},
		"more than the token":       {"GET", own + "/TOKENS/", nil, 403},
		"the token further on":      {"GET", own + "/x/../TOKEN/", nil, 403},
		"another host":              {"GET", "http://other.example:8000/TOKEN/", nil, 403},
		"a host that begins alike":  {"GET", "http://127.0.0.1.other.example/TOKEN/", nil, 403},
		"another port's origin":     {"GET", own + "/TOKEN/", headers{"Origin": "http://127.0.0.1:8001"}, 403},
		"a hidden origin":           {"GET", own + "/TOKEN/", headers{"Origin": "null"}, 403},
		"another site's frame":      {"GET", own + "/TOKEN/", headers{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, 403},
		"another port's script tag": {"GET", own + "/TOKEN/", headers{"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, 403},
		"a write":                   {"POST", own + "/TOKEN/", nil, 405},
	} {
		request := httptest.NewRequest(c.method, c.address, nil)
		for key, value := range c.headers {
			request.Header.Set(key, value)
		}
		answer := httptest.NewRecorder()
		guarded.ServeHTTP(answer, request)
		if answer.Code != c.code || (answer.Body.String() == "data") != (c.code == 200) {
			t.Errorf("%s: got %d %q, want %d", name, answer.Code, answer.Body, c.code)
		}
		policy := answer.Header().Get("Content-Security-Policy")
		isStrict := strings.Contains(policy, "default-src 'none'") && !strings.Contains(policy, "unsafe")
		if !isStrict || answer.Header().Get("Cache-Control") != "no-store" || answer.Header().Get("Referrer-Policy") != "no-referrer" {
			t.Errorf("%s: the headers are %v", name, answer.Header())
		}
	}
}
