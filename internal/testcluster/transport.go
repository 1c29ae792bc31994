package testcluster

import "net/http"

// WrapTransport puts wrap between the proxy and the API server, for faults that concern a reply.
// It must be called before the first request.
func (p *Proxy) WrapTransport(wrap func(http.RoundTripper) http.RoundTripper) {
	p.forward.Transport = wrap(p.forward.Transport)
}
