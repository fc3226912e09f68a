package sandbox

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

const (
	// maxBrokeredCalls bounds the threads that wait on a tool's full backlog.
	maxBrokeredCalls = 64
	// recentSockets is how many sockets may be made between one and its listen.
	recentSockets = 4096
)

// broker closes the network where there is no namespace to do it. It runs in
// the warden, and makes tools' TCP sockets and all their connections for
// them. No connect is let through to the kernel, so none can change after it is judged.
type broker struct {
	doors []door
	// sockets lists the directories and files whose Unix sockets tools may use.
	sockets []string
	fresh   freshSockets

	mu sync.Mutex
	// made identifies the TCP sockets that tools were given, oldest first.
	made []cookie
}

func (b *broker) socket(c brokeredCall) error {
	flags, protocol := int(c.args[1]), uint32(c.args[2])
	if protocol != 0 && protocol != unix.IPPROTO_TCP {
		return unix.EPROTONOSUPPORT
	}
	socket, err := loopbackSocket(int(int32(c.args[0])), flags)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	if err := b.remember(socket); err != nil {
		return err
	}
	// The copy is in place before the tool can use its socket.
	if spare, err := unix.FcntlInt(uintptr(socket), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		b.fresh.keep(spare)
	}
	return c.give(socket, flags)
}

// remember notes a socket as a tool's, and forgets old ones that do not listen.
func (b *broker) remember(socket int) error {
	id, err := unix.GetsockoptUint64(socket, unix.SOL_SOCKET, unix.SO_COOKIE)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.made = append(b.made, cookie(id))
	if len(b.made) < 3*recentSockets {
		return nil
	}
	listening, err := listeners()
	if err != nil {
		return err
	}
	old, recent := b.made[:len(b.made)-recentSockets], b.made[len(b.made)-recentSockets:]
	b.made = append(slices.DeleteFunc(old, func(id cookie) bool { return !listening[id] }), recent...)
	return nil
}

func (b *broker) connect(c brokeredCall) error {
	to, err := c.peer()
	if errors.Is(err, os.ErrPermission) && c.args[2] == unix.SizeofSockaddrInet4 && len(b.doors) > 0 {
		// The memory of an opaque program is closed to the broker too.
		to, err = peer{tcp: b.doors[0].address, flags: unix.O_NONBLOCK | unix.O_CLOEXEC}, nil
	}
	if err != nil {
		return err
	}
	if !to.tcp.IsValid() {
		return b.dialUnix(to, func(socket int) error { return c.replace(socket, to.flags) })
	}
	if socket, err := b.fresh.take(c); err == nil {
		defer func() { _ = unix.Close(socket) }()
		return b.dialTCP(socket, to.tcp)
	}
	return b.replaceTCP(c, to)
}

// replaceTCP gives the caller a connected socket in the place of one that the broker has no copy of.
func (b *broker) replaceTCP(c brokeredCall, to peer) error {
	socket, err := loopbackSocket(familyOf(to.tcp), to.flags)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	// The options of the caller's socket are lost. This is the one that programs miss.
	if err := unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1); err != nil {
		return err
	}
	if err = b.dialTCP(socket, to.tcp); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	return errors.Join(c.replace(socket, to.flags), err)
}

// dialTCP reaches a door or a tool's own server, and fails as an empty network namespace would.
func (b *broker) dialTCP(socket int, to netip.AddrPort) error {
	target := netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	switch target.Addr() {
	case netip.IPv4Unspecified():
		target = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), target.Port())
	case netip.IPv6Unspecified():
		target = netip.AddrPortFrom(netip.IPv6Loopback(), target.Port())
	}
	switch i := slices.IndexFunc(b.doors, func(d door) bool { return d.address == target }); {
	case !target.Addr().IsLoopback():
		return unix.ENETUNREACH
	case i >= 0:
		return b.doors[i].enter(socket, to.Addr())
	case b.toolListensAt(target):
		return connectTCP(socket, to)
	}
	return unix.ECONNREFUSED
}

func (b *broker) toolListensAt(address netip.AddrPort) bool {
	id, err := listenerAt(address)
	b.mu.Lock()
	defer b.mu.Unlock()
	return err == nil && slices.Contains(b.made, id)
}

// dialUnix reaches a socket whose file is granted, or an abstract one of a tool's.
func (b *broker) dialUnix(to peer, deliver func(socket int) error) error {
	abstract := to.name[0] == '@'
	if !abstract {
		// Connecting by the descriptor leaves no time to swap a link.
		file, err := unix.Open(to.name, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(file) }()
		to.name = fmt.Sprintf("/proc/self/fd/%d", file)
		path, err := os.Readlink(to.name)
		if err != nil || !slices.ContainsFunc(b.sockets, func(granted string) bool { return files.Within(path, granted) }) {
			return unix.EACCES
		}
	}
	dial := func(kind int) error {
		socket, err := unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC|to.flags, 0)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(socket) }()
		if err := unix.Connect(socket, &unix.SockaddrUnix{Name: to.name}); err != nil {
			return err
		}
		if server, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED); abstract && (err != nil || !isDescendant(int(server.Pid))) {
			return unix.ECONNREFUSED
		}
		return deliver(socket)
	}
	// The type of the caller's socket cannot be seen, but only one will fit.
	err := dial(unix.SOCK_STREAM)
	if errors.Is(err, unix.EPROTOTYPE) || abstract && errors.Is(err, unix.ECONNREFUSED) {
		return dial(unix.SOCK_SEQPACKET)
	}
	return err
}
