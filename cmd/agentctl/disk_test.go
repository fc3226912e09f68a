package main

import (
	"strconv"

	"github.com/prometheus/procfs"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

// disk full|free makes every write to a file fail in the parent of host $PID, or succeed again.
func disk(ts *testscript.TestScript, _ bool, args []string) {
	pid, err := strconv.Atoi(ts.Getenv("PID"))
	ts.Check(err)
	host, err := procfs.NewProc(pid)
	ts.Check(err)
	stat, err := host.Stat()
	ts.Check(err)
	var limit unix.Rlimit
	ts.Check(unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	if args[0] == "full" {
		limit.Cur = 0
	}
	ts.Check(unix.Prlimit(stat.PPID, unix.RLIMIT_FSIZE, &limit, nil))
}
