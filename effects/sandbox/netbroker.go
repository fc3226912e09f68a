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
// them. No call is let through to the kernel, so none can change after it is judged.
type broker struct {
	doors []door
	// sockets lists the directories and files whose Unix sockets tools may use.
	sockets []string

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
	if errors.Is(err, unix.EPERM) && c.args[2] == unix.SizeofSockaddrInet4 && len(b.doors) > 0 {
		// The memory of an opaque program is closed to the broker too.
		to, err = peer{tcp: b.doors[0].address, flags: unix.O_NONBLOCK | unix.O_CLOEXEC}, nil
	}
	if err != nil {
		return err
	}
	dial := b.dialUnix
	if to.tcp.IsValid() {
		dial = b.dialTCP
	}
	return dial(to, func(socket int) error { return c.replace(socket, to.flags) })
}

// dialTCP reaches a door or a tool's own server, and fails as an empty network namespace would.
func (b *broker) dialTCP(to peer, deliver func(socket int) error) error {
	target := netip.AddrPortFrom(to.tcp.Addr().Unmap(), to.tcp.Port())
	switch target.Addr() {
	case netip.IPv4Unspecified():
		target = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), target.Port())
	case netip.IPv6Unspecified():
		target = netip.AddrPortFrom(netip.IPv6Loopback(), target.Port())
	}
	if !target.Addr().IsLoopback() {
		return unix.ENETUNREACH
	}
	socket, err := loopbackSocket(familyOf(to.tcp), to.flags)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	// The options of the caller's socket are lost. This is the one that programs miss.
	if err := unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1); err != nil {
		return err
	}
	if i := slices.IndexFunc(b.doors, func(d door) bool { return d.address == target }); i >= 0 {
		err = b.doors[i].enter(socket, to.tcp.Addr())
	} else if b.toolListensAt(target) {
		err = connectTCP(socket, to.tcp)
	} else {
		err = unix.ECONNREFUSED
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	return errors.Join(deliver(socket), err)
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
		if server, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED); abstract && (err != nil || !descendant(int(server.Pid))) {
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

func descendant(pid int) bool {
	s, err := readStat(pid)
	return err == nil && (s.parent == os.Getpid() || descendant(s.parent))
}
