package copilot

import (
	"errors"
	"io/fs"
	"os"
	"slices"
)

const (
	// outputFiles is where, in TMPDIR, the runtime puts output that is too large
	// to show. The names begin with the time.
	outputFiles = "*-copilot-tool-output-*"
	// keptOutputBytes is how much of it a later turn can still read.
	keptOutputBytes = 32 << 20
)

// trimOutput removes the large output that does not fit, keeping the newest.
func trimOutput(temp string) error {
	root, err := os.OpenRoot(temp)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // It has gone with the runtime.
	} else if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	names, err := fs.Glob(root.FS(), outputFiles)
	var kept int64
	for _, name := range slices.Backward(names) {
		if info, failure := root.Lstat(name); failure == nil && kept+info.Size() <= keptOutputBytes {
			kept += info.Size()
		} else {
			err = errors.Join(err, root.Remove(name))
		}
	}
	return err
}
