package sandbox

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// prlimitCalls numbers prlimit64 in every calling convention that an amd64 or
// arm64 kernel accepts.
var prlimitCalls = []struct{ arch, number uint32 }{
	{unix.AUDIT_ARCH_X86_64, 302},
	{unix.AUDIT_ARCH_X86_64, 0x4000_0000 | 302}, // x32
	{unix.AUDIT_ARCH_I386, 340},
	{unix.AUDIT_ARCH_AARCH64, 261},
	{unix.AUDIT_ARCH_ARM, 369},
}

// denyForeignLimits keeps the calling thread and its children from touching
// another process's resource limits. Landlock does not, and a CPU limit of zero
// would kill the host or the supervisor as surely as a signal.
func denyForeignLimits() error {
	const (
		load  = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equal = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		// Offsets in struct seccomp_data. A pid of zero means the caller.
		numberAt, archAt, pidAt = 0, 4, 16
	)
	var filter []unix.SockFilter
	for _, call := range prlimitCalls {
		// Every jump lands on the start of the next block.
		filter = append(filter,
			unix.SockFilter{Code: load, K: archAt}, unix.SockFilter{Code: equal, K: call.arch, Jf: 5},
			unix.SockFilter{Code: load, K: numberAt}, unix.SockFilter{Code: equal, K: call.number, Jf: 3},
			unix.SockFilter{Code: load, K: pidAt}, unix.SockFilter{Code: equal, K: 0, Jt: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		)
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
