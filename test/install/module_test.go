package install_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const module = "github.com/lockstep-scheduler/lockstep"

// The developer's module and build caches are used, or Kubernetes would be compiled again.
// Like any dependency, the commit that this test makes stays in the module cache.
func TestOtherModulesGetLockstepFromGit(t *testing.T) {
	commit := serveTreeFromGit(t)
	t.Setenv("CGO_ENABLED", "0")
	t.Setenv("GOWORK", "off")
	t.Setenv("GOPRIVATE", module)

	t.Run("Client", func(t *testing.T) {
		program := buildInOwnModule(t, filepath.Join("testdata", "client"), commit)
		if out := run(t, "", program); out != "found job\n" {
			t.Errorf("the program printed %q", out)
		}
	})
	t.Run("NewCommand", func(t *testing.T) {
		program := buildInOwnModule(t, testcluster.Path("test", "scheduling", "extended"), commit)
		if out := run(t, "", program, "--help"); !strings.Contains(out, "--leader-elect") {
			t.Errorf("the program printed %q", out)
		}
	})
	t.Run("GoInstall", func(t *testing.T) {
		dir := t.TempDir()
		t.Setenv("GOBIN", dir)
		run(t, dir, "go", "install", module+"/cmd/scheduler@latest", module+"/cmd/controller@latest", module+"/cmd/kubectl-lockstep@latest")
		for _, program := range []string{"scheduler", "controller", "kubectl-lockstep"} {
			if out := run(t, dir, filepath.Join(dir, program), "--version"); !strings.Contains(out, commit) {
				t.Errorf("%s was built from commit %s, but its version is %q", program, commit, out)
			}
		}
	})
}

// serveTreeFromGit commits the working tree to a new repository, and sends Git there for the module's URL.
// It returns the commit's hash, as short as in a pseudo-version.
func serveTreeFromGit(t *testing.T) string {
	t.Helper()
	repository := t.TempDir()
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_CONFIG_GLOBAL", tempFile(t, fmt.Sprintf(
		"[user]\nname = test\nemail = test@example.com\n[url \"file://%s\"]\ninsteadOf = https://%s\n", repository, module)))
	// With fixed dates, the same tree is the same version, which the caches then have.
	t.Setenv("GIT_AUTHOR_DATE", "2026-01-01T00:00:00Z")
	t.Setenv("GIT_COMMITTER_DATE", "2026-01-01T00:00:00Z")

	run(t, repository, "git", "init", "--bare")
	git := func(args ...string) string {
		return run(t, testcluster.Path(), "git", append([]string{"--git-dir=" + repository, "--work-tree=."}, args...)...)
	}
	git("add", "--all")
	git("commit", "--message=Tree")
	return git("rev-parse", "HEAD")[:12]
}

// buildInOwnModule builds a copy of a program in a new module, whose go.mod only the go command writes.
func buildInOwnModule(t *testing.T, source, commit string) (program string) {
	t.Helper()
	dir := t.TempDir()
	fixture.Must(t, os.CopyFS(dir, os.DirFS(source)))
	run(t, dir, "go", "mod", "init", "example.com/program")
	run(t, dir, "go", "get", module+"@latest")
	run(t, dir, "go", "mod", "tidy")

	// Editors and scanners list every module, also those from which nothing is imported.
	versions := map[string]string{}
	for line := range strings.Lines(run(t, dir, "go", "list", "-m", "all")) {
		path, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		versions[path] = version
	}
	if !strings.HasSuffix(versions[module], commit) {
		t.Fatalf("got Lockstep %q, want commit %s", versions[module], commit)
	}
	want := strings.Replace(versions["k8s.io/kubernetes"], "v1.", "v0.", 1)
	for _, path := range stagingModules(t) {
		if got, needed := versions[path]; needed && got != want {
			t.Errorf("%s is at %s, want %s", path, got, want)
		}
	}
	run(t, dir, "go", "build", "-ldflags=-s -w", "-o", "program")
	return filepath.Join(dir, "program")
}

// stagingModules returns the modules that are released together with k8s.io/kubernetes.
func stagingModules(t *testing.T) (paths []string) {
	t.Helper()
	goMod := strings.TrimSpace(run(t, "", "go", "list", "-m", "-f={{.GoMod}}", "k8s.io/kubernetes"))
	for line := range strings.Lines(string(readFile(t, goMod))) {
		if path, _, staged := strings.Cut(strings.TrimSpace(line), " => ./staging/"); staged {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		t.Fatalf("%s names no staging module", goMod)
	}
	return paths
}
