package netgate

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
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
	return boundedConn{conn.(*net.TCPConn), release}, nil
}

type boundedConn struct {
	*net.TCPConn
	release func()
}

func (c boundedConn) Close() error {
	c.release()
	return c.TCPConn.Close()
}
