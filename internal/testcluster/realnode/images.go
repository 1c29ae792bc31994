//go:build linux

package realnode

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// Busybox is an image that every node has. It runs as a user other than root, and has a writable /tmp.
// Its own command waits for SIGTERM, so that it also serves as the pods' sandbox image.
const Busybox = "localhost/busybox:1"

const (
	imageConfig = `{"architecture": %q, "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]},
		"config": {"User": "65532:65532", "Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap exit TERM; sleep 1000d & wait"]}}`
	imageManifest = `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`
)

type file struct {
	header  tar.Header
	content []byte
}

func regularFile(name string, content []byte) file {
	return file{header: tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}, content: content}
}

// busyboxArchive returns Busybox in the format of `docker save`.
func busyboxArchive(ctx context.Context) ([]byte, error) {
	path := testcluster.Path("bin", "runtime", "busybox")
	program, err := os.ReadFile(path) //nolint:gosec // A file in our own bin.
	if err != nil {
		return nil, err
	}
	applets, err := exec.CommandContext(ctx, path, "--list").Output() //nolint:gosec // The same.
	if err != nil {
		return nil, fmt.Errorf("list the applets of %s: %w", path, err)
	}
	files := []file{
		{header: tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}},
		{header: tar.Header{Typeflag: tar.TypeDir, Name: "bin/", Mode: 0o755}},
		regularFile("busybox", program),
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		files = append(files, file{header: tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "/busybox"}})
	}
	layer, err := archive(files...)
	if err != nil {
		return nil, err
	}
	return archive(
		regularFile("manifest.json", fmt.Appendf(nil, imageManifest, Busybox)),
		regularFile("config.json", fmt.Appendf(nil, imageConfig, runtime.GOARCH, sha256.Sum256(layer))),
		regularFile("layer.tar", layer),
	)
}

func archive(files ...file) ([]byte, error) {
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for _, f := range files {
		headerErr := writer.WriteHeader(&f.header)
		_, contentErr := writer.Write(f.content)
		if err := errors.Join(headerErr, contentErr); err != nil {
			return nil, fmt.Errorf("archive %s: %w", f.header.Name, err)
		}
	}
	err := writer.Close()
	return buffer.Bytes(), err
}
