package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A checkout is testdata/tree.txtar on disk.
type checkout struct{ root string }

// released returns a checkout that has been recorded.
func released(t *testing.T) checkout {
	t.Helper()
	c := checkout{t.TempDir()}
	archive, err := txtar.ParseFile("testdata/tree.txtar")
	must(t, err)
	for _, file := range archive.Files {
		c.write(t, file.Name, string(file.Data))
	}
	program, err := os.ReadFile("parse_args.go")
	must(t, err)
	c.write(t, "hack/compat/parse_args.go", string(program))
	helm, err := filepath.Abs("../../bin/helm")
	must(t, err)
	must(t, os.Symlink(helm, filepath.Join(c.root, "bin", "helm")))
	for _, p := range promises {
		if p.record != nil {
			must(t, p.record(tree(c.root)))
		}
	}
	must(t, c.check())
	return c
}

func (c checkout) record() error { return record(tree(c.root), promises) }

// check runs the named promises, or all.
func (c checkout) check(names ...string) error {
	return check(tree(c.root), slices.DeleteFunc(slices.Clone(promises), func(p promise) bool {
		return len(names) > 0 && !slices.Contains(names, p.name)
	}))
}

func (c checkout) write(t *testing.T, name, content string) {
	t.Helper()
	path := filepath.Join(c.root, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	must(t, os.WriteFile(path, []byte(content), 0o700)) //nolint:gosec // Some files are scripts.
}

// An edit replaces the first occurrence of a text in a file.
type edit struct{ file, from, to string }

// apply undoes the edit when the test ends.
func (c checkout) apply(t *testing.T, e edit) {
	t.Helper()
	content, err := tree(c.root).read(e.file)
	must(t, err)
	if !strings.Contains(string(content), e.from) {
		t.Fatalf("%s does not contain %q", e.file, e.from)
	}
	c.write(t, e.file, strings.Replace(string(content), e.from, e.to, 1))
	t.Cleanup(func() { c.write(t, e.file, string(content)) })
}

func expectBreak(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v\nwant a failure with %q", err, want)
	}
}
