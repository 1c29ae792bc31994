package apiwriter

import (
	"context"
	"net/http"
)

type bindsKey struct{}

// AmongBinds returns a context whose requests take their turn with the binds. It is for a member's PreBind: all the members of
// a gang store their claims and volumes at the same time, and more requests than a connection has streams would each open a connection.
func (b *binds) AmongBinds(ctx context.Context) context.Context {
	return context.WithValue(ctx, bindsKey{}, b)
}

// PaceRequests wraps the transport of the plugins' client, so that it heeds [Writer.AmongBinds].
func PaceRequests(next http.RoundTripper) http.RoundTripper { return pacedTransport{next} }

type pacedTransport struct{ next http.RoundTripper }

func (t pacedTransport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	b, paced := request.Context().Value(bindsKey{}).(*binds)
	if !paced {
		return t.next.RoundTrip(request)
	}
	b.Bind(func() { response, err = t.next.RoundTrip(request) }) //nolint:bodyclose // The caller does that.
	return response, err
}
