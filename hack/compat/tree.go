package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"sigs.k8s.io/yaml"
)

const (
	recordDir  = "hack/compat/released/"
	scheduler  = "lockstep-scheduler"
	controller = "lockstep-controller"
	// commandTimeout allows for a compile with a cold cache.
	commandTimeout = 20 * time.Minute
)

// A tree is the root of a checkout of the repository. Names of files are relative to it.
type tree string

func (t tree) path(name string) string { return filepath.Join(string(t), name) }

func (t tree) read(name string) ([]byte, error) { return os.ReadFile(t.path(name)) }

// glob fails if nothing matches, because a check of no files would pass.
func (t tree) glob(pattern string) ([]string, error) {
	names, err := fs.Glob(os.DirFS(string(t)), pattern)
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("no file matches %s", pattern)
	}
	return names, err
}

// decode reads a YAML file.
func decode[T any](t tree, name string) (value T, err error) {
	content, err := t.read(name)
	if err != nil {
		return value, err
	}
	if err := yaml.Unmarshal(content, &value); err != nil {
		return value, fmt.Errorf("decode %s: %w", name, err)
	}
	return value, nil
}

// save writes a file of the record.
func (t tree) save(name string, content []byte) error {
	path := t.path(recordDir + name)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

// saveVersion copies a YAML file into the record. The copy is named after its content, so that those of earlier releases stay beside it.
func (t tree) saveVersion(source, prefix string) error {
	content, err := t.read(source)
	if err != nil {
		return err
	}
	return t.save(fmt.Sprintf("%s-%.4x.yaml", prefix, sha256.Sum256(content)), content)
}

// run runs a program in the tree's root, and returns its standard output and standard error. An error includes both.
func (t tree) run(program string, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	var out, errOut strings.Builder
	cmd := exec.CommandContext(ctx, program, args...) //nolint:gosec // The programs are Go, Helm and our own binaries.
	cmd.Dir = string(t)
	cmd.Stdout = &out
	cmd.Stderr = &errOut
	if err := cmd.Run(); err != nil {
		return "", "", fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, strings.TrimSpace(out.String()+errOut.String()))
	}
	return out.String(), errOut.String(), nil
}
