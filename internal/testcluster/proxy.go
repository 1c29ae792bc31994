package testcluster

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// Request describes a call to the API server: verb, resource, subresource, namespace and name.
type Request = request.RequestInfo

// Proxy stands between a component and the API server, to record its writes and to inject faults.
// It adds no credentials.
type Proxy struct {
	// Kubeconfig is the path of the administrator's credentials, by way of this proxy.
	Kubeconfig string

	server  *httptest.Server
	forward *httputil.ReverseProxy

	mu           sync.Mutex
	interceptors []*Interceptor
	writes       []Request
}

// StartProxy starts a proxy, which the caller closes.
func (c *Cluster) StartProxy() (*Proxy, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, fmt.Errorf("parse the API server's address: %w", err)
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	if err != nil {
		return nil, fmt.Errorf("connect the proxy: %w", err)
	}
	certificate, err := tls.LoadX509KeyPair(c.credentials.certFile, c.credentials.keyFile)
	if err != nil {
		return nil, fmt.Errorf("load the proxy's certificate: %w", err)
	}
	// Clients that are killed on purpose would fill the output with broken connections.
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{forward: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport,
		ErrorLog:  quiet,
	}}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = quiet
	p.server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	p.server.StartTLS()
	if p.Kubeconfig, err = c.WriteKubeconfig(p.server.URL, c.credentials.token); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close drops every connection and stops listening.
func (p *Proxy) Close() {
	_ = p.server.Config.Close()
	p.server.Close()
}

// Disconnect breaks every connection, and so every watch. Clients may connect again.
func (p *Proxy) Disconnect() {
	p.server.CloseClientConnections()
}

// Writes returns the requests so far that would change something in a namespace, the refused ones included.
func (p *Proxy) Writes(namespace string) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.writes), func(r Request) bool { return r.Namespace != namespace })
}

var requestParser = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	info, err := requestParser.NewRequestInfo(r)
	if err != nil {
		refuse(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	p.mu.Lock()
	if r.Method != http.MethodGet {
		p.writes = append(p.writes, *info)
	}
	interceptors := slices.Clone(p.interceptors)
	p.mu.Unlock()

	for _, intercept := range interceptors {
		switch err := (*intercept)(r.Context(), *info); {
		case err == errLostReply:
			p.forward.ServeHTTP(httptest.NewRecorder(), r)
			// This is how a handler resets its stream.
			panic(http.ErrAbortHandler)
		case err != nil:
			refuse(w, err)
			return
		}
	}
	p.forward.ServeHTTP(w, r)
}

// refuse answers as the API server does when it has this error.
func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion = "v1"
	status.Kind = "Status"
	w.Header().Set("Content-Type", "application/json")
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(status.Details.RetryAfterSeconds))
	}
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}
