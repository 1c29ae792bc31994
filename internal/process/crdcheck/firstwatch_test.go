package crdcheck

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestOnlyAWatchIsAskedForAgainAndOnlyAFewTimes(t *testing.T) {
	for name, test := range map[string]struct {
		query              string
		refusals, requests int64
		want               int
	}{
		"a cache that gets ready": {"?watch=true", 1, 2, http.StatusOK},
		"a server that is busy":   {"?watch=true", 100, 4, http.StatusTooManyRequests},
		"a list":                  {"", 1, 1, http.StatusTooManyRequests},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if requests.Add(1) <= test.refusals {
					w.WriteHeader(http.StatusTooManyRequests)
				}
			}))
			defer server.Close()
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+test.query, http.NoBody)
			if err != nil {
				t.Fatal(err)
			}
			response, err := RetryFirstWatch(server.Client().Transport).RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			_ = response.Body.Close()
			if response.StatusCode != test.want || requests.Load() != test.requests {
				t.Errorf("got %d after %d requests, want %d after %d", response.StatusCode, requests.Load(), test.want, test.requests)
			}
		})
	}
}
