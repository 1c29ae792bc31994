// Package page serves the read-only page of `kubectl lockstep ui` on loopback.
//
// The server renders each view as a whole document. A small script asks for the same address again every second,
// and patches in what has changed. No request stays open, so any number of tabs can share a browser's few connections.
package page

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
)

// requestTimeout keeps a client that has gone silent from holding a connection.
const requestTimeout = 30 * time.Second

// Source is a cluster that is being followed, such as a [cluster.Live].
type Source interface {
	Changed() <-chan struct{}
	State(ctx context.Context) cluster.State
}

// Options vary the page. The zero value will do.
type Options struct {
	// Port is 0 for any that is free.
	Port uint16
	// Cluster names the cluster in the page's header.
	Cluster string
	// Resource is the kind of device that the map shows first, and RackLabel the node label that names a rack.
	Resource, RackLabel string
}

// Server serves the page to whoever knows its address.
type Server struct {
	listener net.Listener
	token    string
	options  Options
}

// Listen takes the port. Requests wait until [Server.Serve] is called.
func Listen(ctx context.Context, options Options) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", net.JoinHostPort(loopback, strconv.Itoa(int(options.Port))))
	if err != nil {
		return nil, fmt.Errorf("cannot serve the page: %w", err)
	}
	return &Server{listener: listener, token: rand.Text(), options: options}, nil
}

// Address returns the address to open. It has the token, and so is a secret.
func (s *Server) Address() string {
	return "http://" + s.listener.Addr().String() + "/" + s.token + "/"
}

// Serve shows source until ctx ends, and then gives up the port and returns nil.
func (s *Server) Serve(ctx context.Context, source Source) error {
	server := &http.Server{
		Handler:      guard(s.token, newSite(newSnapshots(ctx, source, s.options, time.Now))),
		ReadTimeout:  requestTimeout,
		WriteTimeout: requestTimeout,
	}
	// Nothing is written to the cluster, so no request is worth waiting for.
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("cannot serve the page: %w", err)
	}
	return nil
}
