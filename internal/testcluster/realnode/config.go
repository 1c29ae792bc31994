//go:build linux

package realnode

import (
	"bytes"
	"embed"
	"os"
	"path/filepath"
	"syscall"
	"text/template"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode/agent"
)

//go:embed config
var configFiles embed.FS

// configValues fills the templates in the directory config.
type configValues struct {
	ConfigDir    string
	RuntimeDir   string
	SandboxImage string
	Registry     string
	DNS          string
	Domain       string
	PodRange     string
	MaxOpenFiles uint64
}

// writeConfig fills the node's directory with what its agent expects.
func (n *Node) writeConfig() error {
	if err := os.MkdirAll(filepath.Join(n.Dir, "log"), 0o750); err != nil {
		return err
	}
	var openFiles syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &openFiles); err != nil {
		return err
	}
	values := configValues{
		ConfigDir:    agent.ConfigDir,
		RuntimeDir:   agent.RuntimeDir,
		SandboxImage: Busybox,
		Registry:     Registry,
		DNS:          controlPlaneIP,
		Domain:       clusterDomain,
		PodRange:     n.subnet.pods().String(),
		MaxOpenFiles: openFiles.Max,
	}
	templates, err := template.ParseFS(configFiles, "config/*")
	if err != nil {
		return err
	}
	for _, file := range templates.Templates() {
		var content bytes.Buffer
		if err := file.Execute(&content, values); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(n.Dir, file.Name()), content.Bytes(), 0o600); err != nil {
			return err
		}
	}
	kubeconfig, err := n.cluster.KubeletKubeconfig(n.Name)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(n.Dir, "kubeconfig"), kubeconfig, 0o600)
}
