package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
)

// readFixtures returns the checksums of the objects that the API tests store and read back.
func readFixtures(t tree) (facts, error) {
	sums := facts{}
	err := fs.WalkDir(os.DirFS(string(t)), "test/api/testdata", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := t.read(name)
		sums[name] = fmt.Sprintf("sha256:%x", sha256.Sum256(content))
		return err
	})
	return sums, err
}
