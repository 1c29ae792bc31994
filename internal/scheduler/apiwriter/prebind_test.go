package apiwriter

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// stuckServer answers nothing until it is released.
type stuckServer struct {
	arrived  atomic.Int64
	released chan struct{}
}

func (s *stuckServer) RoundTrip(*http.Request) (*http.Response, error) {
	s.arrived.Add(1)
	<-s.released
	return nil, errors.New("released")
}

func TestTheRequestsOfPreBindTakeTurnsAndOthersDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &stuckServer{released: make(chan struct{})}
		send := func(ctx context.Context, requests, want int64) {
			for range requests {
				go func() {
					_, _ = PaceRequests(server).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodPut, "/", http.NoBody)) //nolint:bodyclose // There is no response.
				}()
			}
			synctest.Wait()
			if got := server.arrived.Load(); got != want {
				t.Errorf("%d requests have arrived, want %d", got, want)
			}
		}
		b := &binds{slots: make(chan struct{}, ParallelBinds)}
		send(b.AmongBinds(t.Context()), 3*ParallelBinds, ParallelBinds)
		send(t.Context(), 1, ParallelBinds+1)
		close(server.released)
		send(t.Context(), 0, 3*ParallelBinds+1)
	})
}
