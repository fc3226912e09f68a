package main

import (
	"errors"
	"runtime"
	"unsafe"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

// oldkernel COMMAND... is exec on a kernel that seems to have neither Landlock nor namespaces.
func oldKernel(ts *testscript.TestScript, mustFail bool, args []string) {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // The filter is this thread's and its children's, and ends with them.
		err := hideLandlock()
		if err == nil {
			err = ts.Exec(args[0], args[1:]...)
		}
		done <- err
	}()
	if err := <-done; (err != nil) != mustFail {
		ts.Fatalf("got error %v; a failure was expected: %t", err, mustFail)
	}
}

func hideLandlock() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_MOUNT, Jt: 1},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errors.Join(err, errno)
	}
	return err
}
