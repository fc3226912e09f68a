package sandbox

import (
	"fmt"
	"math"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rule is one row of a seccomp filter. The first row that matches a system call
// decides it, and a call that matches none is allowed.
type rule struct {
	call uint32
	// when must all hold.
	when   []condition
	action uint32
}

// condition holds if the low 32 bits of an argument, masked, have a value.
type condition struct{ arg, mask, value uint32 }

func argIs(arg, value uint32) condition { return condition{arg, math.MaxUint32, value} }

func argHas(arg, flag uint32) condition { return condition{arg, flag, flag} }

// The actions of rules.
const (
	allow  = unix.SECCOMP_RET_ALLOW
	deny   = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	absent = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	// pretend reports success, and does nothing.
	pretend = unix.SECCOMP_RET_ERRNO
	// brokered has the warden answer.
	brokered = unix.SECCOMP_RET_USER_NOTIF
)

// commonRules close what neither namespaces nor Landlock do.
var commonRules = []rule{
	// A CPU limit of zero would kill the host or the warden as surely as a signal.
	{call: unix.SYS_PRLIMIT64, when: []condition{argIs(0, 0)}, action: allow},
	{call: unix.SYS_PRLIMIT64, action: deny},
	// The kernel's keyrings hold the user's tickets and passwords.
	{call: unix.SYS_KEYCTL, action: absent},
	{call: unix.SYS_ADD_KEY, action: absent},
	{call: unix.SYS_REQUEST_KEY, action: absent},
	// In a user namespace of its own, root could mount and change the machine's cgroups.
	{call: unix.SYS_MOUNT, action: deny},
	{call: unix.SYS_FSOPEN, action: deny},
	// What a ring does, no filter sees.
	{call: unix.SYS_IO_URING_SETUP, action: absent},
	// These sockets lead to a virtual machine's host, from any network namespace.
	{call: unix.SYS_SOCKET, when: []condition{argIs(0, unix.AF_VSOCK)}, action: deny},
}

// nativeArch is the calling convention that rules are written for.
var nativeArch = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]

// The instructions of a filter, and the offsets in struct seccomp_data that they load.
const (
	load  = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	and   = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
	equal = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	least = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
	skip  = unix.BPF_JMP | unix.BPF_JA

	numberAt, archAt, argsAt = 0, 4, 16
)

// compile turns rules into a program. Each calling convention has numbers of its
// own, so all calls fail in one for which the rules have no translation.
func compile(rules []rule) []unix.SockFilter {
	filter := compileFor(nativeArch, rules)
	if translated, ok := forI386(rules); ok {
		filter = append(filter, compileFor(unix.AUDIT_ARCH_I386, translated)...)
	}
	return append(filter, unix.SockFilter{Code: unix.BPF_RET, K: absent})
}

// compileFor decides the calls of one convention, and leaves others to what follows it.
func compileFor(arch uint32, rules []rule) []unix.SockFilter {
	const firstX32Call = 0x4000_0000
	filter := []unix.SockFilter{{Code: load, K: numberAt}, {Code: least, K: firstX32Call, Jf: 1}, {Code: unix.BPF_RET, K: absent}}
	for _, r := range rules {
		// Every jump lands on the start of the next rule.
		rest := uint8(3*len(r.when) + 1)
		filter = append(filter, unix.SockFilter{Code: load, K: numberAt}, unix.SockFilter{Code: equal, K: r.call, Jf: rest})
		for _, c := range r.when {
			rest -= 3
			filter = append(filter,
				unix.SockFilter{Code: load, K: argsAt + 8*c.arg}, unix.SockFilter{Code: and, K: c.mask},
				unix.SockFilter{Code: equal, K: c.value, Jf: rest})
		}
		filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: r.action})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: allow})
	return append([]unix.SockFilter{{Code: load, K: archAt}, {Code: equal, K: arch, Jt: 1}, {Code: skip, K: uint32(len(filter))}}, filter...)
}

// installFilter binds the calling thread and its children. The result is the
// descriptor that SECCOMP_FILTER_FLAG_NEW_LISTENER asks for.
func installFilter(rules []rule, flags uintptr) (int, error) {
	filter := compile(rules)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("apply the seccomp filter: %w", errno)
	}
	return int(fd), nil
}
