// Package piped reads stdin, and tells input that is on its way from a pipe that was only inherited.
//
// Waiting for the end of every pipe hangs under a parent that leaves stdin open, and
// giving up after a few seconds loses the output of a slow command. So when a pipe
// stays silent, /proc is asked whether it is any program's output.
package piped

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// pollMilliseconds is how soon a wait notices that it is no longer wanted.
const pollMilliseconds = 50

// Reader reads file until ctx ends, and then fails with the cause. Stdin has
// no deadlines, and making it non-blocking would change it for the shell too.
func Reader(ctx context.Context, file *os.File) io.Reader { return reader{ctx, file} }

type reader struct {
	ctx  context.Context
	file *os.File
}

func (r reader) Read(buffer []byte) (int, error) {
	for r.ctx.Err() == nil {
		if readable(r.file) {
			return r.file.Read(buffer)
		}
	}
	return 0, context.Cause(r.ctx)
}

// readable waits a moment for input or its end. A lasting error is left for the read to report.
func readable(file *os.File) bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}}, pollMilliseconds)
	return ready > 0 || err != nil && !errors.Is(err, unix.EINTR)
}

// Expected is false for a pipe that has been silent for so long, and is no program's output.
func Expected(ctx context.Context, pipe *os.File, patience time.Duration) bool {
	for due := time.Now().Add(patience); time.Now().Before(due); {
		if readable(pipe) || ctx.Err() != nil {
			return true
		}
	}
	return fed(pipe) || readable(pipe) // The writer may have left its output and gone meanwhile.
}

func fed(pipe *os.File) bool {
	own := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), pipe.Fd())
	name, err := os.Readlink(own)
	if err != nil {
		return false
	}
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*") // The pattern is well formed.
	links = slices.DeleteFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		return target != name || link == own
	})
	if len(links) > 0 {
		return slices.ContainsFunc(links, isOutput)
	}
	// The writer is hidden, as sudo and agentctl are. A parent that has let go of both ends is a shell with a pipeline.
	_, err = os.ReadDir("/proc/" + strconv.Itoa(os.Getppid()) + "/fd")
	return err == nil && strings.HasPrefix(name, "pipe:")
}

// isOutput leaves out the two commands that people use to hold a pipe open.
func isOutput(link string) bool {
	arguments, _ := os.ReadFile(filepath.Join(link, "../../cmdline")) // If the process is gone, the pipe is about to end.
	words := strings.Split(strings.TrimSuffix(string(arguments), "\x00"), "\x00")
	program, fd := filepath.Base(words[0]), filepath.Base(link)
	idle := program == "sleep" || program == "tail" && words[len(words)-1] == os.DevNull
	return (fd == "1" || fd == "2") && !idle
}
