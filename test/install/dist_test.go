package install_test

import (
	"bytes"
	"net"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func TestWhatMakeDistWritesInstallsOutsideTheCheckout(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this test runs the image's binaries, which are for Linux")
	}
	e := startCluster(t, testcluster.Options{})
	registry := e.startRegistry()
	dist := t.TempDir()
	image := registry + "/team/lockstep:7.8.9"
	archive := "lockstep-" + runtime.GOARCH + ".tar"
	plugin := "kubectl-lockstep-linux-" + runtime.GOARCH + ".tar.gz"
	// The make that runs the tests must not pass its own settings on, nor the developer's credentials reach the registry.
	t.Setenv("MAKEFLAGS", "")
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	run(t, testcluster.Path(), "make", "dist", "DIST="+dist, "IMAGE="+image, "ARCHS="+runtime.GOARCH,
		"PLUGIN_PLATFORMS=linux-"+runtime.GOARCH, "PUSH=1", "HELM_PUSH_FLAGS=--plain-http")

	version := chartVersion(t)
	packaged := "lockstep-" + version + ".tgz"
	t.Chdir(dist)
	t.Setenv("LOCKSTEP_BINARIES", unpackBinaries(t, archive))

	t.Run("Checksums", func(t *testing.T) {
		files := []string{
			packaged, "lockstep.yaml", "lockstep-kubernetes-1.36.yaml", "lockstep-kubernetes-1.35.yaml", "lockstep-kubernetes-1.34.yaml",
			archive, plugin, "lockstep-krew.yaml",
		}
		if diff := cmp.Diff(run(t, "", "sha256sum", files...), string(readFile(t, "SHA256SUMS"))); diff != "" {
			t.Error(diff)
		}
		if entries, err := os.ReadDir("."); err != nil || len(entries) != len(files)+1 {
			t.Errorf("the directory holds %v (%v), want only %v and their checksums", entries, err, files)
		}
	})
	t.Run("KrewManifestNamesTheWorkingPlugin", func(t *testing.T) {
		var manifest struct {
			Spec struct {
				Version   string
				Platforms []struct{ URI, SHA256, Bin string }
			}
		}
		fixture.Must(t, yaml.Unmarshal(readFile(t, "lockstep-krew.yaml"), &manifest))
		if manifest.Spec.Version != "v"+version || len(manifest.Spec.Platforms) != 1 {
			t.Fatalf("the manifest is %+v", manifest)
		}
		platform := manifest.Spec.Platforms[0]
		if sum := run(t, "", "sha256sum", path.Base(platform.URI)); !strings.HasPrefix(sum, platform.SHA256+" ") {
			t.Errorf("the manifest has the checksum %s, and the archive %s", platform.SHA256, sum)
		}
		dir := t.TempDir()
		run(t, "", "tar", "-C", dir, "-xzf", plugin)
		if help := run(t, "", filepath.Join(dir, platform.Bin), "--help"); !strings.Contains(help, "kubectl lockstep [command]") {
			t.Errorf("the plugin's help is:\n%s", help)
		}
	})
	t.Run("PushedChartIsThePackagedOne", func(t *testing.T) {
		dir := t.TempDir()
		_, err := fixture.Helm(t, "pull", "oci://"+registry+"/team/charts/lockstep", "--version="+version, "--plain-http", "--destination="+dir)
		fixture.Must(t, err)
		if !bytes.Equal(readFile(t, dir, packaged), readFile(t, packaged)) {
			t.Error("the registry serves another chart")
		}
	})
	e.subtest("PackagedChart", func(e *env) {
		e.Must(e.TryHelm("install", "--create-namespace", release, packaged))
		e.imageStartsAGang(image)
	})
	t.Run("PlainManifest", func(t *testing.T) {
		e := startCluster(t, testcluster.Options{})
		e.Kubectl("apply", "--filename="+filepath.Join(dist, "lockstep.yaml"))
		e.imageStartsAGang(image)
		e.awaitScheduler(ours, asksFor(testcluster.GPU, "1"))
		if claimed := e.Kubectl("get", "crd,deployments", "--all-namespaces", "--selector=app.kubernetes.io/managed-by", "--output=name"); claimed != "" {
			t.Errorf("these say that a tool manages them:\n%s", claimed)
		}
	})
	t.Run("PlainManifestForTheOldestKubernetes", func(t *testing.T) {
		e := startCluster(t, testcluster.Options{APIServerFlags: []string{"--emulated-version=1.34"}})
		e.Kubectl("apply", "--filename="+filepath.Join(dist, "lockstep-kubernetes-1.34.yaml"))
		e.checkRefusals()
	})
}

// startRegistry returns the address of an empty OCI registry that speaks plain HTTP.
func (e *env) startRegistry() string {
	e.Helper()
	ports, err := testcluster.FreePorts(1)
	e.Must(err)
	_, err = e.Cluster.Run(testcluster.Binary("registry"), "-port="+ports[0])
	e.Must(err)
	address := net.JoinHostPort("127.0.0.1", ports[0])
	e.Eventually(func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	return address
}

func chartVersion(t *testing.T) string {
	t.Helper()
	_, rest, _ := strings.Cut(string(readFile(t, chart, "Chart.yaml")), "\nversion: ")
	version, _, _ := strings.Cut(rest, "\n")
	return version
}

// unpackBinaries unpacks an image's archive, and returns the directory of its programs.
func unpackBinaries(t *testing.T, archive string) string {
	t.Helper()
	dir := t.TempDir()
	run(t, "", "tar", "-C", dir, "-xf", archive)
	layers, err := filepath.Glob(filepath.Join(dir, "*.tar.gz"))
	fixture.Must(t, err)
	for _, layer := range layers {
		run(t, dir, "tar", "-xzf", layer)
	}
	return filepath.Join(dir, "usr", "local", "bin")
}

// imageStartsAGang requires that the installed Deployments name image, and that a gang starts under them.
func (e *env) imageStartsAGang(image string) {
	e.Helper()
	e.awaitOurSchema()
	for _, name := range []string{scheduler, controller} {
		replica := e.StartReplica(name)
		defer e.stopReplica(replica)
		if replica.Container.Image != image {
			e.Errorf("%s has the image %s, want %s", name, replica.Container.Image, image)
		}
		if name == scheduler {
			e.expectKubernetesVersion(replica)
		}
	}
	gangStartsWhole(e)
}
