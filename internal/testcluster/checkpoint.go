package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const etcdCheckpoint = "etcd-checkpoint"

// Checkpoint stops etcd and the API server and saves everything that they store. Rewind starts them again.
func (c *Cluster) Checkpoint() error {
	c.stopStorage()
	if err := os.Rename(filepath.Join(c.Dir, etcdData), filepath.Join(c.Dir, etcdCheckpoint)); err != nil {
		return fmt.Errorf("save etcd's data: %w", err)
	}
	return nil
}

// Rewind restarts etcd and the API server with the objects of the Checkpoint, which is much quicker than
// creating them again. Resource versions go back too, so no watcher may outlive the call.
func (c *Cluster) Rewind(ctx context.Context) error {
	etcd := c.stopStorage()
	data := filepath.Join(c.Dir, etcdData)
	if err := errors.Join(os.RemoveAll(data), os.CopyFS(data, os.DirFS(filepath.Join(c.Dir, etcdCheckpoint)))); err != nil {
		return fmt.Errorf("restore etcd's data: %w", err)
	}
	if _, err := c.Run(etcd.cmd.Path, etcd.cmd.Args[1:]...); err != nil {
		return err
	}
	return c.RestartAPIServer(ctx)
}

// stopStorage returns the etcd that ran last.
func (c *Cluster) stopStorage() *Process {
	c.apiServer.Kill()
	processes := slices.DeleteFunc(c.started(), func(p *Process) bool { return p.cmd.Path != Binary("etcd") })
	etcd := processes[len(processes)-1]
	etcd.Kill()
	return etcd
}
