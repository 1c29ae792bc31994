package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	binDir = "usr/local/bin/"
	// A number, because the kubelet cannot check runAsNonRoot against a name.
	user = "65532:65532"
)

var (
	binaries = []string{"lockstep-controller", "lockstep-scheduler"}
	machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
)

// assemble makes an image of the binaries in dir. It records no time, so equal binaries give an equal digest.
func assemble(dir, arch, version string) (v1.Image, error) {
	files, err := pack(dir, arch)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, fmt.Errorf("compress the layer: %w", err)
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: user,
			Env:  []string{"PATH=/" + binDir},
			Cmd:  []string{"/" + binDir + "lockstep-scheduler"},
			Labels: map[string]string{
				"org.opencontainers.image.title":   "lockstep",
				"org.opencontainers.image.version": version,
			},
		},
	})
	if err != nil {
		return nil, fmt.Errorf("set the configuration: %w", err)
	}
	return mutate.AppendLayers(base, layer)
}

// pack returns the image's whole file system as a tar archive.
func pack(dir, arch string) ([]byte, error) {
	var buf bytes.Buffer
	archive := tar.NewWriter(&buf)
	for _, parent := range []string{"usr/", "usr/local/", binDir} {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: parent, Mode: 0o755}); err != nil {
			return nil, err
		}
	}
	for _, binary := range binaries {
		path := filepath.Join(dir, binary)
		content, err := os.ReadFile(filepath.Clean(path))
		if err != nil {
			return nil, err
		}
		if err := checkRunsAlone(content, arch); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if err := archive.WriteHeader(&tar.Header{Name: binDir + binary, Mode: 0o755, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return buf.Bytes(), nil
}

// checkRunsAlone refuses a binary that would fail only on the node, with a bare "no such file" or "exec format error".
func checkRunsAlone(binary []byte, arch string) error {
	machine, known := machines[arch]
	if !known {
		return fmt.Errorf("architecture %q is neither amd64 nor arm64", arch)
	}
	file, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		return fmt.Errorf("not a Linux executable: %w", err)
	}
	if file.Machine != machine {
		return fmt.Errorf("built for %s, not %s", file.Machine, arch)
	}
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return fmt.Errorf("linked dynamically, but the %s image has no libraries: build with CGO_ENABLED=0", arch)
	}
	return nil
}
