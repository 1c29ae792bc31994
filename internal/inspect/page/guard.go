package page

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
)

const loopback = "127.0.0.1"

// safeHeaders are on every answer. They keep the page from loading anything but its own files,
// and its content and its address from reaching another site or the disk.
var safeHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
}

// guard passes on the requests whose path begins with the token, without it.
// The token is in the path since a cookie would be sent to every port of the host, and so to other users' servers.
func guard(token string, next http.Handler) http.Handler {
	next = http.StripPrefix("/"+token, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range safeHeaders {
			w.Header().Set(name, value)
		}
		given, _, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case !isLoopback(r.Host):
			http.Error(w, "This page answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
		case isFromAnotherSite(r):
			http.Error(w, "This page does not answer other sites.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1:
			http.Error(w, "Open the whole address that kubectl lockstep ui has printed. It is new at each start.", http.StatusForbidden)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "This page is read-only.", http.StatusMethodNotAllowed)
		case !hasSlash:
			// The page's links are relative.
			http.Redirect(w, r, "/"+token+"/", http.StatusFound)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isLoopback refuses a name that another site has pointed at this machine. It takes any port, since ssh may forward another.
func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return name == loopback || name == "localhost"
}

// isFromAnotherSite lets only a link through, such as one in a terminal that runs in the browser. Its site cannot read the answer.
// [http.CrossOriginProtection] would not do, since it allows every GET.
func isFromAnotherSite(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return true
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	}
	return r.Header.Get("Sec-Fetch-Dest") != "document"
}
