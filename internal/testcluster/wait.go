package testcluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
)

// Patience bounds every wait. It allows for a loaded machine and the race detector.
const Patience = 2 * time.Minute

// Eventually calls check until it returns nil. When Patience or ctx runs out first, it returns check's last complaint.
func Eventually(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if !Sleep(ctx, pause) {
			return fmt.Errorf("gave up waiting: %w", err)
		}
	}
}

// Sleep returns false, and early, if ctx ends.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// awaitReady waits until url answers 200, and fails early if the process behind it exits.
func (c *Cluster) awaitReady(ctx context.Context, process *Process, url string) error {
	err := Eventually(ctx, func() error {
		if process.hasExited() {
			return nil
		}
		_, err := c.fetch(ctx, url)
		return err
	})
	switch {
	case err != nil:
		return fmt.Errorf("%s is not ready: %w", process, err)
	case process.hasExited():
		return process.exitError()
	default:
		return nil
	}
}

// fetch reads a URL that one of the cluster's processes serves.
func (c *Cluster) fetch(ctx context.Context, url string) ([]byte, error) {
	httpClient, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
