package testcluster

import (
	"cmp"
	"os"
	"path/filepath"
	"sync"
)

const (
	// apiServerVariable names a kube-apiserver to use in place of the one in bin, such as an older release.
	apiServerVariable = "LOCKSTEP_KUBE_APISERVER"
	// binariesVariable names the directory of Lockstep's own binaries, such as those built with the race detector.
	binariesVariable = "LOCKSTEP_BINARIES"
)

// root is the nearest directory with a go.mod, at or above the working directory.
var root = sync.OnceValue(func() string {
	start, _ := os.Getwd()
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return start
})

// Path turns a path inside the repository into an absolute one.
func Path(elements ...string) string {
	return filepath.Join(root(), filepath.Join(elements...))
}

// Binary returns the path of a program that the Makefile builds, such as "kubectl" or "lockstep-scheduler".
func Binary(name string) string {
	switch name {
	case "kube-apiserver":
		return cmp.Or(os.Getenv(apiServerVariable), Path("bin", name))
	case schedulerBinary, controllerBinary:
		return filepath.Join(cmp.Or(os.Getenv(binariesVariable), Path("bin")), name)
	default:
		return Path("bin", name)
	}
}
