package sandbox

import "golang.org/x/sys/unix"

// i386Calls are the numbers by which a 32-bit x86 program makes each call that a rule names.
var i386Calls = map[uint32][]uint32{
	unix.SYS_PRLIMIT64: {340}, unix.SYS_KEYCTL: {288}, unix.SYS_ADD_KEY: {286}, unix.SYS_REQUEST_KEY: {287},
	unix.SYS_MOUNT: {21}, unix.SYS_FSOPEN: {430}, unix.SYS_IO_URING_SETUP: {425}, unix.SYS_SECCOMP: {354},

	unix.SYS_SOCKET: {359}, unix.SYS_SOCKETPAIR: {360}, unix.SYS_BIND: {361}, unix.SYS_CONNECT: {362}, unix.SYS_LISTEN: {363},
	unix.SYS_SETSOCKOPT: {366}, unix.SYS_SENDTO: {369}, unix.SYS_SENDMSG: {370}, unix.SYS_SENDMMSG: {345},

	unix.SYS_KILL: {37}, unix.SYS_TKILL: {238}, unix.SYS_TGKILL: {270}, unix.SYS_RT_SIGQUEUEINFO: {178}, unix.SYS_RT_TGSIGQUEUEINFO: {335},
	unix.SYS_PIDFD_SEND_SIGNAL: {424}, unix.SYS_PIDFD_OPEN: {434}, unix.SYS_SETPGID: {57}, unix.SYS_FCNTL: {55, 221}, unix.SYS_IOCTL: {54},
}

// forI386 translates rules, or reports that it cannot. What the warden would
// judge is denied, since it knows only native calls.
func forI386(rules []rule) ([]rule, bool) {
	// This call stands for all those on sockets, with their arguments where no filter can read them.
	const socketcall = 102
	translated := []rule{{call: socketcall, action: deny}}
	for _, r := range rules {
		if i386Calls[r.call] == nil {
			return nil, false
		}
		if r.action == brokered {
			r.action = deny
		}
		for _, number := range i386Calls[r.call] {
			translated = append(translated, rule{number, r.when, r.action})
		}
	}
	return translated, true
}
