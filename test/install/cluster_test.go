// Package install_test installs the chart with the real Helm, and runs the binaries as the chart says to.
package install_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	release = "lockstep"
	// home is the release's namespace.
	home       = "lockstep-system"
	scheduler  = "lockstep-scheduler"
	controller = "lockstep-controller"
)

var chart = testcluster.Path("charts", "lockstep")

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    userGroups: ["system:serviceaccounts:` + home + `"]
`

// cluster is a control plane that fails its test if it denies the release any request.
// The audit log shows that even where the binary swallows the error.
type cluster struct {
	*testcluster.Cluster

	auditLog string
}

func startCluster(t *testing.T, options testcluster.Options) *cluster {
	t.Helper()
	c := &cluster{auditLog: filepath.Join(t.TempDir(), "audit.log")}
	options.SkipCRDs, options.Kubelets = true, true
	options.APIServerFlags = append(options.APIServerFlags, "--audit-policy-file="+tempFile(t, auditPolicy), "--audit-log-path="+c.auditLog)
	var err error
	c.Cluster, err = testcluster.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() {
		if err := errors.Join(c.Check(), c.denial()); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log("logs are in", c.Dir)
		}
		c.Stop(t.Failed())
	})
	return c
}

// denial returns the first request of the release that authorization refused.
func (c *cluster) denial() error {
	log, err := os.ReadFile(c.auditLog)
	if err != nil {
		return err
	}
	for line := range bytes.Lines(log) {
		if !bytes.Contains(line, []byte(`"authorization.k8s.io/decision":"forbid"`)) || !bytes.HasSuffix(line, []byte("\n")) {
			continue
		}
		var event auditv1.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return err
		}
		return fmt.Errorf("the chart lacks a permission: %s may not %s %s", event.User.Username, event.Verb, event.RequestURI)
	}
	return nil
}

// eventually waits for check, and gives up early on a crash or a missing permission.
func (c *cluster) eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, testcluster.Eventually(t.Context(), func() error {
		must(t, errors.Join(c.denial(), c.Check()))
		return check()
	}))
}

func (c *cluster) create(t *testing.T, objects ...client.Object) {
	t.Helper()
	for _, object := range objects {
		must(t, c.Create(t.Context(), object))
	}
}

func (c *cluster) get(t *testing.T, namespace, name string, into client.Object) {
	t.Helper()
	must(t, c.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, into))
}

func (c *cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	out, err := c.Kubectl(t.Context(), args...)
	must(t, err)
	return out
}

func (c *cluster) tryHelm(t *testing.T, args ...string) error {
	t.Helper()
	_, err := helm(t, append(args, "--kubeconfig="+c.Kubeconfig)...)
	return err
}

// install installs or upgrades the release.
func (c *cluster) install(t *testing.T, flags ...string) {
	t.Helper()
	must(t, c.tryHelm(t, append([]string{"upgrade", "--install", "--create-namespace", release, chart}, flags...)...))
}

// helm runs Helm with none of the developer's settings, and returns its standard output.
func helm(t *testing.T, args ...string) ([]byte, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testcluster.Binary("helm"), slices.Concat(args, []string{"--namespace=" + home})...) //nolint:gosec // Our own build of Helm.
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir()}, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("helm %s: %w: %s%s", args[0], err, out, &stderr)
	}
	return out, nil
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readFile(t *testing.T, elements ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Clean(filepath.Join(elements...)))
	must(t, err)
	return content
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
