package sandbox

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// loopbackIndex is the same in every network namespace.
const loopbackIndex = 1

// loopbackSocket makes a TCP socket that only this machine can reach, whatever
// address it listens on. Undoing that takes a capability.
func loopbackSocket(family, flags int) (int, error) {
	socket, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|flags&unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	if err := unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, loopbackIndex); err != nil {
		return 0, errors.Join(err, unix.Close(socket))
	}
	return socket, nil
}

func familyOf(address netip.AddrPort) int {
	if address.Addr().Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

func sockaddr(address netip.AddrPort) unix.Sockaddr {
	if address.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	return &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
}

// connectTCP returns EINPROGRESS only if the server's backlog is full. A caller
// who got it every time would connect again to ask, and get a new connection.
func connectTCP(socket int, address netip.AddrPort) error {
	err := unix.Connect(socket, sockaddr(address))
	if errors.Is(err, unix.EINPROGRESS) {
		if again := unix.Connect(socket, sockaddr(address)); !errors.Is(again, unix.EALREADY) {
			return again
		}
	}
	return err
}

// cookie is the kernel's name for a socket, which no other ever gets.
type cookie uint64

// The kernel's structs inet_diag_sockid, and inet_diag_req_v2 after its header.
type (
	diagSocket struct {
		Port, _    [2]byte
		Address, _ [16]byte
		Interface  uint32
		Cookie     cookie
	}
	diagRequest struct {
		Header                 unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		Socket                 diagSocket
	}
)

// listenerAt asks the kernel which socket would take a connection to the address.
func listenerAt(address netip.AddrPort) (found cookie, err error) {
	socket := diagSocket{Interface: loopbackIndex, Cookie: ^cookie(0)}
	binary.BigEndian.PutUint16(socket.Port[:], address.Port())
	copy(socket.Address[:], address.Addr().AsSlice())
	err = diagnose(familyOf(address), 0, socket, func(id cookie) { found = id })
	return found, err
}

// listeners lists every listening TCP socket.
func listeners() (map[cookie]bool, error) {
	all := map[cookie]bool{}
	add := func(id cookie) { all[id] = true }
	return all, errors.Join(diagnose(unix.AF_INET, unix.NLM_F_DUMP, diagSocket{}, add), diagnose(unix.AF_INET6, unix.NLM_F_DUMP, diagSocket{}, add))
}

// diagnose makes a sock_diag request. /proc/net/tcp says the same, but takes milliseconds.
func diagnose(family int, flags uint16, socket diagSocket, each func(cookie)) error {
	link, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(link) }()
	request := diagRequest{Family: uint8(family), Protocol: unix.IPPROTO_TCP, States: 1 << unix.BPF_TCP_LISTEN, Socket: socket}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK | flags}
	data, _ := binary.Append(nil, binary.NativeEndian, request) // Every field has a fixed size.
	if _, err := unix.Write(link, data); err != nil {
		return err
	}
	for data = make([]byte, 8<<10); ; {
		n, err := unix.Read(link, data)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(data[:n])
		if err != nil {
			return err
		}
		for _, message := range messages {
			// The acknowledgment, or the end of a list. A failure finds no socket.
			if message.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
				return nil
			}
			const socketAt = 4 // in struct inet_diag_msg
			if _, err := binary.Decode(message.Data[socketAt:], binary.NativeEndian, &socket); err != nil {
				return err
			}
			each(socket.Cookie)
		}
	}
}
