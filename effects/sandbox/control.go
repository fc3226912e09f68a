package sandbox

import (
	"errors"
	"io"
	"net"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"
)

// The host and the supervisor exchange JSON objects. The host sends a plan and
// then sweep requests, and the supervisor answers each with a report. When the
// host's side closes, for whatever reason, the supervisor kills everything; its
// own side closes once that is done.

// plan tells the supervisor what to start.
type plan struct {
	// Path is resolved; Name is the path as given, which the program may go by.
	Path, Name, Dir string
	Opaque          bool
	Grants          grants
}

const sweepRequest = "{}\n"

// report gives the program's ID after a plan, and any failure after a sweep.
type report struct {
	PID     int    `json:",omitzero"`
	Failure string `json:",omitzero"`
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
