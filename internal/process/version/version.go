// Package version tells which build of Lockstep is running.
package version

import "runtime/debug"

// version is set by the linker's -X flag.
var version string

// Get returns the version given to the linker, or else the one that Go derived from the repository.
func Get() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
