package netgate

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

// maxConnections bounds the descriptors that tools can take from the host
// through one door. Further connections wait to be accepted.
const maxConnections = 512

// join copies both ways until both have ended, one fails or ctx ends, and closes
// the connections. Between TCP sockets the kernel does the copying.
func join(ctx context.Context, a, b net.Conn) {
	cut := func() { _, _ = a.Close(), b.Close() }
	defer cut()
	defer context.AfterFunc(ctx, cut)()
	pour := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			cut()
		}
	}
	var pouring sync.WaitGroup
	pouring.Go(func() { pour(a, b) })
	pour(b, a)
	pouring.Wait()
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// boundedListener is netutil.LimitListener, but for connections that stay TCP
// sockets, which can be spliced and half closed.
type boundedListener struct {
	net.Listener
	slots  chan struct{}
	closed <-chan struct{}
}

func (l boundedListener) Accept() (net.Conn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	release := sync.OnceFunc(func() { <-l.slots })
	conn, err := l.Listener.Accept()
	if err != nil {
		release()
		return nil, err
	}
	socket := conn.(*net.TCPConn)
	unpace(socket)
	return boundedConn{socket, release}, nil
}

// unpace spares a loopback connection the timers of BBR, where that is the
// machine's default: they take a third of a download's CPU. It is only a saving, so it may fail.
func unpace(conn *net.TCPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") })
	}
}

type boundedConn struct {
	*net.TCPConn
	release func()
}

func (c boundedConn) Close() error {
	c.release()
	return c.TCPConn.Close()
}
