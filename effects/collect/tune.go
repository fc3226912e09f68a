package collect

import (
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

const (
	// pipeBytes is the most that Linux gives an ordinary process by default.
	pipeBytes = 1 << 20
	gcPercent = 500
	// softMemoryBytes is where the garbage collector stops being lazy.
	softMemoryBytes = 32 << 20
)

// tune sets the process up for one short, heavy step.
func (p process) tune() {
	// A wider pipe halves the cost of a long stream. Any other file refuses, and stays as it is.
	for _, stream := range []*os.File{p.stdin, p.stdout} {
		_, _ = unix.FcntlInt(stream.Fd(), unix.F_SETPIPE_SZ, pipeBytes)
	}
	// The heap is small, and collecting it at every doubling is a large share of a step.
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), softMemoryBytes))
}
