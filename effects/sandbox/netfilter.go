package sandbox

import "golang.org/x/sys/unix"

// socketOf matches the first two arguments of socket or socketpair, whatever flags the type has.
func socketOf(family, kind uint32) []condition {
	return []condition{argIs(0, family), {1, 0xf, kind}}
}

// socketRules leave tools only the sockets that need connect to reach anything,
// and send that call to the broker. A datagram names its own destination, where
// a filter cannot read it, so there is no UDP.
var socketRules = []rule{
	{call: unix.SYS_CONNECT, action: brokered},
	{call: unix.SYS_BIND, action: brokered},
	{call: unix.SYS_LISTEN, action: brokered},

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

	// A tool that shared a port with the person's server would reach it, and take its callers.
	// Many servers ask for this and need only the one socket, so it does not fail.
	{call: unix.SYS_SETSOCKOPT, when: []condition{argIs(1, unix.SOL_SOCKET), argIs(2, unix.SO_REUSEPORT)}, action: pretend},

	// Fast Open connects as it sends.
	{call: unix.SYS_SETSOCKOPT, when: []condition{argIs(1, unix.IPPROTO_TCP), argIs(2, unix.TCP_FASTOPEN_CONNECT)}, action: pretend},
	{call: unix.SYS_SENDTO, when: []condition{argHas(3, unix.MSG_FASTOPEN)}, action: deny},
	{call: unix.SYS_SENDMSG, when: []condition{argHas(2, unix.MSG_FASTOPEN)}, action: deny},
	{call: unix.SYS_SENDMMSG, when: []condition{argHas(3, unix.MSG_FASTOPEN)}, action: deny},
}
