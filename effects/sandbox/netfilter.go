package sandbox

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

const brokered = unix.SECCOMP_RET_USER_NOTIF

func argHas(arg, flag uint32) condition { return condition{arg, flag, flag} }

// socketOf matches the first two arguments of socket or socketpair, whatever flags the type has.
func socketOf(family, kind uint32) []condition {
	return []condition{argIs(0, family), {1, 0xf, kind}}
}

// socketRules leave tools only the sockets that need connect to reach anything,
// and send that call to the broker. A datagram names its own destination, where
// a filter cannot read it, so there is no UDP.
var socketRules = []rule{
	{call: unix.SYS_CONNECT, action: brokered},

	{call: unix.SYS_SOCKET, when: socketOf(unix.AF_INET, unix.SOCK_STREAM), action: brokered},
	{call: unix.SYS_SOCKET, when: socketOf(unix.AF_INET6, unix.SOCK_STREAM), action: brokered},
	{call: unix.SYS_SOCKET, when: socketOf(unix.AF_UNIX, unix.SOCK_STREAM), action: allow},
	{call: unix.SYS_SOCKET, when: socketOf(unix.AF_UNIX, unix.SOCK_SEQPACKET), action: allow},
	// Programs list the network cards with this.
	{call: unix.SYS_SOCKET, when: []condition{argIs(0, unix.AF_NETLINK), argIs(2, unix.NETLINK_ROUTE)}, action: allow},
	{call: unix.SYS_SOCKET, action: deny},

	{call: unix.SYS_SOCKETPAIR, when: socketOf(unix.AF_UNIX, unix.SOCK_STREAM), action: allow},
	{call: unix.SYS_SOCKETPAIR, when: socketOf(unix.AF_UNIX, unix.SOCK_SEQPACKET), action: allow},
	{call: unix.SYS_SOCKETPAIR, action: deny},

	// Fast Open connects as it sends.
	{call: unix.SYS_SENDTO, when: []condition{argHas(3, unix.MSG_FASTOPEN)}, action: deny},
	{call: unix.SYS_SENDMSG, when: []condition{argHas(2, unix.MSG_FASTOPEN)}, action: deny},
	{call: unix.SYS_SENDMMSG, when: []condition{argHas(3, unix.MSG_FASTOPEN)}, action: deny},

	// A tool could otherwise answer its own calls once the broker has gone.
	{call: unix.SYS_SECCOMP, when: []condition{argHas(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)}, action: deny},
}

// bind puts the calling thread and its children under socketRules, and starts to answer their calls.
func (b *broker) bind(sockets []string) error {
	b.sockets = sockets
	// From Linux 5.19, a signal need not interrupt a call that the broker has begun.
	listener, err := installFilter(socketRules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) {
		listener, err = installFilter(socketRules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if errors.Is(err, unix.EBUSY) {
		err = errors.New("another program already answers this one's system calls, and the kernel allows only one")
	}
	if err != nil {
		return fmt.Errorf("close the network without namespaces: %w", err)
	}
	go b.serve(listener)
	return nil
}
