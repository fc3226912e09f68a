package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/cmd/agenthost/internal/config"
)

// listen binds the configured addresses, or takes over the launcher's socket.
func listen(c *config.Config) (listeners []net.Listener, err error) {
	if c.ListenFd != 0 {
		listener, err := inheritListener(c.ListenFd)
		return []net.Listener{listener}, err
	}
	for _, address := range c.Listen {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return nil, fmt.Errorf("ASPNETCORE_URLS: %w", err)
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

func inheritListener(fd int) (net.Listener, error) {
	if listening, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); err != nil || listening == 0 {
		return nil, fmt.Errorf("AgentHost:ListenFd: descriptor %d is not a listening socket", fd)
	}
	socket := os.NewFile(uintptr(fd), "AgentHost:ListenFd")
	defer func() { _ = socket.Close() }() // The listener has a copy that closes on exec.
	return net.FileListener(socket)
}

// untilParentDies returns a context that also ends when the pipe fd, unless it is 0, is closed at the other end.
func untilParentDies(ctx context.Context, fd int, log *slog.Logger) (context.Context, error) {
	if fd == 0 {
		return ctx, nil
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return nil, fmt.Errorf("AgentHost:ParentFd: descriptor %d is not a pipe", fd)
	}
	unix.CloseOnExec(fd)
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.NewFile(uintptr(fd), "AgentHost:ParentFd"))
		log.Warn("stopping, because the launcher has ended")
	}()
	return ctx, nil
}
