package copilot

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// outputMark is in the names of the files in TMPDIR that hold output which is too large
	// to show. The time comes before it for a shell, and after it for a search.
	outputMark = "copilot-tool-output-"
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
	names, err := fs.Glob(root.FS(), "*"+outputMark+"*")
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Compare(strings.TrimPrefix(a, outputMark), strings.TrimPrefix(b, outputMark))
	})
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

// outputOf returns the start and end of what a tool gave. Of a shell's large output, the end is only in a file.
func outputOf(temp string, data *sdk.ToolExecutionCompleteData) string {
	if shell := shellExit(data); shell != nil && shell.OutputFilePath != nil {
		if ends, err := readEnds(temp, filepath.Base(*shell.OutputFilePath)); err == nil {
			return wire.Abridge(ends)
		}
	}
	return wire.Abridge(resultText(data))
}

// shellExit is nil unless the call saw a command end.
func shellExit(data *sdk.ToolExecutionCompleteData) *sdk.ToolExecutionCompleteContentShellExit {
	for _, content := range cmp.Or(data.Result, new(sdk.ToolExecutionCompleteResult)).Contents {
		if shell, ok := content.(*sdk.ToolExecutionCompleteContentShellExit); ok {
			return shell
		}
	}
	return nil
}

// readEnds returns more of each end of a file than [wire.Abridge] keeps. A tool may have put a link or a pipe in its place.
func readEnds(temp, name string) (string, error) {
	root, err := os.OpenRoot(temp)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	const each = wire.MaxCallTextBytes
	ends, err := io.ReadAll(io.MultiReader(io.NewSectionReader(file, 0, each), io.NewSectionReader(file, max(each, size-each), each)))
	return string(ends), err
}
