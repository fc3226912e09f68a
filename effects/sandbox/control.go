package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"
)

// The host and the warden exchange JSON objects. The warden greets the host with
// the Isolation that it has set up and the listeners that it has made. The host
// sends a plan, a request to start and then sweep requests, and the warden answers
// each request with a report. When the host's side closes, for whatever reason, the
// warden kills everything; the other side closes once that is done.

// setup is what the supervisor and the warden must know before the greeting.
type setup struct {
	// Namespaces says to try Full. Obstacle is why that failed.
	Namespaces bool
	Obstacle   string
	// ClosedNetwork asks for a network namespace among them.
	ClosedNetwork bool
	// Listeners are the Services' addresses.
	Listeners []netip.AddrPort
	// UID and GID are the host's, which a new user namespace hides.
	UID, GID int
	// Temp is the tools' TMPDIR, which goes when they do.
	Temp string
	// Owner is set where root works in another user's workspace.
	Owner *owner
	// These let the supervisor settle a turn if the host dies in it.
	Workspace, GitStore, CheckpointDir string
}

// plan tells the warden what to start.
type plan struct {
	// Path is resolved; Name is the path as given, which the program may go by.
	Path, Name, Dir string
	Args, Env       []string
	Opaque          bool
	Grants          grants
	// Scoped says that Landlock can keep signals and abstract sockets inside.
	Scoped bool
	// Links are the links that lead to the grants, and Mounts go over them.
	Links  map[string]string
	Mounts []mount

	// broker is the warden's own, or nil.
	broker *broker
}

// bareRequest asks for the start the first time, and then for a sweep.
const bareRequest = "{}\n"

// report answers a request.
type report struct {
	// Killed names the programs that a sweep found running.
	Killed  []string `json:",omitzero"`
	Failure string   `json:",omitzero"`
}

func newReport(killed []string, err error) report {
	if err != nil {
		return report{Failure: err.Error()}
	}
	return report{Killed: killed}
}

func (r report) err() error {
	if r.Failure == "" {
		return nil
	}
	return errors.New(r.Failure)
}

// readMessages delivers messages until the connection ends.
func readMessages[Message plan | report](conn io.Reader) <-chan Message {
	messages := make(chan Message)
	go func() {
		defer close(messages)
		for decoder := jsontext.NewDecoder(conn); ; {
			var message Message
			if json.UnmarshalDecode(decoder, &message) != nil {
				return
			}
			messages <- message
		}
	}()
	return messages
}

// greet makes listeners on this process's loopback, and hands them to the host.
func (s setup) greet(host *os.File, isolation Isolation, b *broker) error {
	var fds []int
	for _, address := range s.Listeners {
		file, err := s.listen(address, b)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // The host gets a copy.
		fds = append(fds, int(file.Fd()))
	}
	message, err := json.Marshal(isolation)
	if err != nil {
		return err
	}
	return os.NewSyscallError("greet the host", unix.Sendmsg(int(host.Fd()), message, unix.UnixRights(fds...), nil, 0))
}

func (s setup) listen(address netip.AddrPort, b *broker) (*os.File, error) {
	if b != nil {
		return b.openDoor(address)
	}
	if !s.Namespaces || !s.ClosedNetwork {
		address = netip.MustParseAddrPort("127.0.0.1:0")
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }()
	return listener.File()
}

// readGreeting is the other end of greet.
func readGreeting(warden *net.UnixConn, services []Service) (isolation Isolation, listeners []net.Listener, err error) {
	count := len(services)
	message, rights := make([]byte, 4<<10), make([]byte, unix.CmsgSpace(4*count))
	n, rightsLen, _, _, err := warden.ReadMsgUnix(message, rights)
	if err != nil {
		return isolation, nil, err
	}
	headers, err := unix.ParseSocketControlMessage(rights[:rightsLen])
	for _, header := range headers {
		fds, failure := unix.ParseUnixRights(&header)
		err = errors.Join(err, failure)
		for i, fd := range fds {
			file := os.NewFile(uintptr(fd), "listener")
			listener, failure := listenerOf(file, services[i])
			if err = errors.Join(err, failure, file.Close()); failure == nil {
				listeners = append(listeners, listener)
			}
		}
	}
	if err == nil && len(listeners) != count {
		err = fmt.Errorf("got %d of %d listeners", len(listeners), count)
	}
	return isolation, listeners, errors.Join(err, json.Unmarshal(message[:n], &isolation))
}

// peerPID asks the kernel who is at the other end.
func peerPID(conn *net.UnixConn) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	controlErr := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(controlErr, err); err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}
