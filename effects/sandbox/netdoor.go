package sandbox

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const handshakeTimeout = 10 * time.Second

// door is an address at which the broker connects tools to the host. Nothing
// listens there, since the machine's other users would reach it too: the host
// is sent its end of each connection.
type door struct {
	address netip.AddrPort
	host    int
}

// openDoor returns the socket that the host makes a doorListener of.
func (b *broker) openDoor(address netip.AddrPort) (*os.File, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	b.doors = append(b.doors, door{address, ends[0]})
	return os.NewFile(uintptr(ends[1]), "door"), nil
}

// enter connects the socket to the host, by a port of the address that is open only for that moment.
func (d door) enter(socket int, address netip.Addr) error {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(d.address.Addr(), 0)))
	if err != nil {
		return err
	}
	defer listener.Close()
	// A tool's options on the socket can keep the handshake from ever ending.
	if err := listener.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	err = connectTCP(socket, netip.AddrPortFrom(address, listener.Addr().(*net.TCPAddr).AddrPort().Port()))
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	conn, err := listener.AcceptTCP()
	if err != nil {
		return err
	}
	defer conn.Close()
	if !connectedTo(socket, conn) {
		return unix.ECONNREFUSED // A stranger was quicker.
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	return errors.Join(raw.Control(func(fd uintptr) {
		err = unix.Sendmsg(d.host, []byte{0}, unix.UnixRights(int(fd)), nil, unix.MSG_NOSIGNAL)
	}), err)
}

func connectedTo(socket int, conn *net.TCPConn) bool {
	remote := conn.RemoteAddr().(*net.TCPAddr)
	switch local, _ := unix.Getsockname(socket); local := local.(type) {
	case *unix.SockaddrInet4:
		return local.Port == remote.Port && remote.IP.Equal(local.Addr[:])
	case *unix.SockaddrInet6:
		return local.Port == remote.Port && remote.IP.Equal(local.Addr[:])
	}
	return false
}

// doorListener is the host's side of a door.
type doorListener struct {
	*net.UnixConn
	address netip.AddrPort
}

// listenerOf takes what the warden made for a service: a door, or a real listener.
func listenerOf(file *os.File, service Service) (net.Listener, error) {
	if family, _ := unix.GetsockoptInt(int(file.Fd()), unix.SOL_SOCKET, unix.SO_DOMAIN); family != unix.AF_UNIX {
		return net.FileListener(file)
	}
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return doorListener{conn.(*net.UnixConn), service.Address}, nil
}

func (l doorListener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }

func (l doorListener) Accept() (net.Conn, error) {
	rights := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := l.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:n])
	if err != nil || len(messages) == 0 {
		return nil, unix.EMFILE // The kernel drops a descriptor for which there is no room.
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "door")
	defer file.Close()
	return net.FileConn(file)
}
