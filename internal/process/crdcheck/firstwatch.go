package crdcheck

import (
	"net/http"
	"time"
)

// firstWatchPauses are the waits before a watch is asked for again. After the last, the server's own Retry-After counts.
var firstWatchPauses = []time.Duration{20 * time.Millisecond, 80 * time.Millisecond, 320 * time.Millisecond}

// RetryFirstWatch wraps the transport of a client of custom resources. An API server sets up its cache of such a kind when it is
// first asked for it. That takes milliseconds, but it tells the watch to come back in a second, and nothing is scheduled meanwhile.
func RetryFirstWatch(next http.RoundTripper) http.RoundTripper { return firstWatch{next} }

type firstWatch struct{ next http.RoundTripper }

func (w firstWatch) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := w.next.RoundTrip(request)
	for _, pause := range firstWatchPauses {
		if err != nil || response.StatusCode != http.StatusTooManyRequests || !request.URL.Query().Has("watch") {
			break
		}
		_ = response.Body.Close()
		time.Sleep(pause)
		response, err = w.next.RoundTrip(request)
	}
	return response, err
}
