package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel's structs seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	notification struct {
		id        uint64
		thread, _ uint32
		number, _ uint32
		_         uint64
		args      [6]uint64
	}
	notificationReply struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
	notificationFD struct {
		id                            uint64
		flags, source, target, status uint32
	}
)

// brokeredCall is a tool's system call, which waits for the broker's answer.
type brokeredCall struct {
	notification
	listener int
}

// nextCall waits for a call. It fails once no filtered process is left.
func nextCall(listener int) (brokeredCall, error) {
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		c := brokeredCall{listener: listener}
		_, err := unix.Poll(ready, -1)
		if ready[0].Revents&unix.POLLHUP != 0 {
			return c, os.ErrProcessDone
		}
		if err == nil {
			err = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification)
		}
		// ENOENT means that the caller was interrupted.
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT) {
			return c, err
		}
	}
}

func ioctl[T notification | notificationReply | notificationFD](fd int, request uintptr, arg *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg))); errno != 0 {
		return errno
	}
	return nil
}

// finish makes the call return zero, or fail.
func (c brokeredCall) finish(err error) {
	reply := notificationReply{id: c.id}
	if err != nil {
		errno := unix.EACCES
		errors.As(err, &errno)
		reply.errno = -int32(errno)
	}
	_ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &reply) // It fails if the caller has gone.
}

// proceed lets the kernel make the call, so it is not for one that was judged by what it points to.
func (c brokeredCall) proceed() {
	_ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &notificationReply{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}) // As in finish.
}

// give makes the call return a copy of the socket.
func (c brokeredCall) give(socket, flags int) error {
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &notificationFD{
		id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(socket), status: uint32(flags & unix.O_CLOEXEC),
	})
}

// replace puts a copy of the socket in the place of the call's own. It fails if
// the caller has gone, so it does not matter whose memory was read by that ID.
func (c brokeredCall) replace(socket, flags int) error {
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &notificationFD{
		id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, source: uint32(socket), target: uint32(c.args[0]), status: uint32(flags & unix.O_CLOEXEC),
	})
}

// read copies from the caller's memory. It goes through /proc, since some containers' seccomp profiles refuse process_vm_readv.
func (c brokeredCall) read(into []byte, address uint64) error {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", c.thread))
	if err != nil {
		return err
	}
	defer memory.Close()
	if _, err := memory.ReadAt(into, int64(address)); err != nil {
		return unix.EFAULT
	}
	return nil
}

// peer is what a call of connect asks for.
type peer struct {
	// tcp is invalid for a Unix socket, whose name starts with @ if it is abstract.
	tcp  netip.AddrPort
	name string
	// flags are O_NONBLOCK and O_CLOEXEC, as the caller's socket has them.
	flags int
}

// peer reads the arguments of connect, once, so that the caller cannot change them after they are judged.
func (c brokeredCall) peer() (p peer, err error) {
	raw := make([]byte, unix.SizeofSockaddrAny)
	size := min(int(uint32(c.args[2])), len(raw))
	if err := c.read(raw[:size], c.args[1]); err != nil {
		return p, err
	}
	info, err := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", c.thread, uint32(c.args[0])))
	if err != nil {
		return p, unix.EBADF
	}
	if _, err := fmt.Sscanf(string(info), "pos: %d\nflags: %o", new(int), &p.flags); err != nil {
		return p, err
	}
	p.flags &= unix.O_NONBLOCK | unix.O_CLOEXEC
	switch port := binary.BigEndian.Uint16(raw[2:]); binary.NativeEndian.Uint16(raw) {
	case unix.AF_INET:
		p.tcp = netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), port)
	case unix.AF_INET6:
		p.tcp = netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])), port)
	case unix.AF_UNIX:
		path, _, _ := bytes.Cut(raw[2:], []byte{0})
		switch {
		case len(path) == 0:
			p.name = "@" + string(raw[3:max(size, 3)])
		case path[0] == '/':
			p.name = string(path)
		default:
			p.name = fmt.Sprintf("/proc/%d/cwd/%s", c.thread, path)
		}
	default:
		return p, unix.EAFNOSUPPORT
	}
	return p, nil
}
