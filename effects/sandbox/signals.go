package sandbox

import (
	"errors"
	"os"
	"slices"
	"sync"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// kernelScopes reports whether Landlock can keep signals inside the sandbox, as it
// can from Linux 6.12. It tries, since some backports claim a version that they lack.
var kernelScopes = sync.OnceValue(func() bool {
	fd, err := ll.LandlockCreateRuleset(&ll.RulesetAttr{Scoped: ll.ScopeSignal | ll.ScopeAbstractUnixSocket}, 0)
	return err == nil && unix.Close(fd) == nil
})

// signalRules do that where neither Landlock nor a PID namespace does. A tool
// could otherwise kill the warden and the supervisor, and outlive its turn.
func signalRules() []rule {
	const fioSetOwn = 0x8901
	warden := uint32(os.Getpid())
	return []rule{
		// The warden's own thread is bound too, and must never wait for the warden.
		{call: unix.SYS_TGKILL, when: []condition{argIs(0, warden)}, action: deny},
		// A signal to the caller's group is safe as long as that is not the warden's.
		{call: unix.SYS_SETPGID, when: []condition{argIs(1, warden)}, action: deny},
		{call: unix.SYS_KILL, when: []condition{argIs(0, 0)}, action: allow},

		{call: unix.SYS_KILL, action: brokered},
		{call: unix.SYS_TKILL, action: brokered},
		{call: unix.SYS_TGKILL, action: brokered},
		{call: unix.SYS_RT_SIGQUEUEINFO, action: brokered},
		{call: unix.SYS_RT_TGSIGQUEUEINFO, action: brokered},
		// The owner of a descriptor is sent SIGIO.
		{call: unix.SYS_FCNTL, when: []condition{argIs(1, unix.F_SETOWN)}, action: brokered},

		// These name their target where it could change after it was judged.
		{call: unix.SYS_PIDFD_SEND_SIGNAL, action: absent},
		{call: unix.SYS_PIDFD_OPEN, action: absent},
		{call: unix.SYS_FCNTL, when: []condition{argIs(1, unix.F_SETOWN_EX)}, action: deny},
		{call: unix.SYS_IOCTL, when: []condition{argIs(1, fioSetOwn)}, action: deny},
		{call: unix.SYS_IOCTL, when: []condition{argIs(1, unix.SIOCSPGRP)}, action: deny},
	}
}

// judgeSignal lets a call go on if its target is a tool. That is a number in a
// register, which the caller cannot change while it waits.
func judgeSignal(c brokeredCall) {
	target := int(int32(c.args[0]))
	if c.number == unix.SYS_FCNTL {
		target = int(int32(c.args[2]))
	}
	switch {
	case target == 0, target > 0 && isDescendant(target), target < -1 && hasDescendantIn(os.Getpid(), -target):
		c.proceed()
	case errors.Is(unix.Kill(target, 0), unix.ESRCH):
		c.finish(unix.ESRCH)
	default:
		c.finish(unix.EPERM)
	}
}

func isDescendant(pid int) bool {
	s, err := readStat(pid)
	// If its parent has just ended, it has been adopted.
	return err == nil && (s.parent == os.Getpid() || s.parent > 1 && (isDescendant(s.parent) || isChild(pid)))
}

func isChild(pid int) bool {
	s, err := readStat(pid)
	return err == nil && s.parent == os.Getpid()
}

// hasDescendantIn tells whose a group is: none holds both a tool and an outsider.
func hasDescendantIn(pid, group int) bool {
	pids, _ := children(pid) // One that has ended has none.
	return slices.ContainsFunc(pids, func(child int) bool {
		own, err := unix.Getpgid(child)
		return err == nil && own == group || hasDescendantIn(child, group)
	})
}
