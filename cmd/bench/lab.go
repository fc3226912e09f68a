package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/copilot/install"
	"github.com/agenthost/agenthost/effects/copilot/manifest"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
)

// lab starts the things that are measured, all on one runtime and one scripted model.
type lab struct {
	root, binaries       string
	runtimeDir, launcher string
	model                *scripted.Server
}

func newLab(ctx context.Context) (*lab, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	l := &lab{binaries: filepath.Dir(self)}
	if l.runtimeDir, err = install.DefaultDir(); err != nil {
		return nil, err
	}
	if err := install.Ensure(ctx, l.runtimeDir, os.Stderr); err != nil {
		return nil, err
	}
	tree, err := manifest.Verify(ctx, l.runtimeDir)
	if err != nil {
		return nil, err
	}
	l.launcher = tree.Launcher
	if l.model, err = scripted.Start(scripted.Options{Script: script, SkipHistory: true}); err != nil {
		return nil, err
	}
	// Not under /tmp, which is often memory: an fsync would cost nothing there.
	l.root, err = os.MkdirTemp(filepath.Dir(l.runtimeDir), "bench-")
	return l, err
}

func (l *lab) binary(name string) string { return filepath.Join(l.binaries, name) }

// withOwners runs use on a new session, in a new workspace, that has no host yet.
func (l *lab) withOwners(ctx context.Context, options stack.Options, use func(*stack.Stack) error) error {
	dir, err := os.MkdirTemp(l.root, "")
	if err != nil {
		return err
	}
	options.Dir, options.Workspace = filepath.Join(dir, "state"), filepath.Join(dir, "workspace")
	options.HostBinary, options.RuntimeDir, options.Model.URL = l.binary("agenthost"), l.runtimeDir, l.model.BaseURL()
	if err := errors.Join(os.Mkdir(options.Workspace, 0o700), os.WriteFile(filepath.Join(options.Workspace, viewedFile), []byte(viewedText), 0o600)); err != nil {
		return err
	}
	s, err := stack.Open(ctx, options)
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close(), os.RemoveAll(dir))
}

// withHost runs use on a new session whose host is ready.
func (l *lab) withHost(ctx context.Context, options stack.Options, use func(*stack.Stack) error) error {
	return l.withOwners(ctx, options, func(s *stack.Stack) error {
		if err := s.Replace(ctx); err != nil {
			return err
		}
		return use(s)
	})
}

func (l *lab) startBare(ctx context.Context, o bareOptions) (_ *bare, err error) {
	if o.dir, err = os.MkdirTemp(l.root, ""); err != nil {
		return nil, err
	}
	o.launcher, o.modelURL, o.model = l.launcher, l.model.BaseURL(), scripted.Name
	return startBare(ctx, o)
}

// startBaselines starts the SDK twice: bare, and with empty callbacks.
func (l *lab) startBaselines(ctx context.Context) (plain, hooked *bare, err error) {
	if plain, err = l.startBare(ctx, bareOptions{}); err != nil {
		return nil, nil, err
	}
	if hooked, err = l.startBare(ctx, bareOptions{hooked: true}); err != nil {
		plain.close()
		return nil, nil, err
	}
	return plain, hooked, nil
}

// stock is a running process of stock.go.
type stock struct {
	cmd      *exec.Cmd
	lifeline io.Closer
	origin   *url.URL
	web      *http.Client
	send     sender
}

// startStock hands over a listener, as the stack does to a host.
func (l *lab) startStock() (*stock, error) {
	dir, err := os.MkdirTemp(l.root, "")
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	s := &stock{
		cmd:    exec.Command(l.binary("stock"), l.launcher, dir, l.model.BaseURL(), scripted.Name),
		origin: &url.URL{Scheme: "http", Host: listener.Addr().String()},
		web:    &http.Client{Transport: &http.Transport{}},
	}
	s.send = overA2A(a2aclient.NewRESTTransport(s.origin, s.web), a2aclient.ServiceParams{a2a.SvcParamVersion: {string(a2a.Version)}})
	s.cmd.Env, s.cmd.ExtraFiles, s.cmd.Stderr = []string{}, []*os.File{socket}, os.Stderr
	if s.lifeline, err = s.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	return s, s.cmd.Start()
}

func (s *stock) live() error {
	response, err := s.web.Get(s.origin.JoinPath("live").String())
	if err != nil {
		return fmt.Errorf("the stock server: %w", err)
	}
	return response.Body.Close()
}

func (s *stock) close() {
	s.web.CloseIdleConnections()
	_, _ = s.lifeline.Close(), s.cmd.Wait() // It says on stderr why it failed.
}
