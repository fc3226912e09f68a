//go:build image

package deploy

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"
)

// The test binary is also a very small container engine. It runs first as the
// engine, and then as PID 1 of new namespaces, where it becomes the command.
const (
	asEngine = "--as-engine"
	asInit   = "--as-init"
)

// bundle describes a container, which shares the machine's network.
type bundle struct {
	Root        string
	Mounts      []mount
	User, Group int
	Dir         string
	Command     []string
	// Env is overridden by the engine's own variables, except those that start as one of Withheld.
	Env, Withheld []string
	// Orphan is a command that is started and left to PID 1, as those of "kubectl exec" can be.
	Orphan []string
}

type mount struct {
	Source, Target string
	Writable       bool
}

func TestMain(m *testing.M) {
	stage := map[string]func(bundle) error{asEngine: bundle.start, asInit: bundle.enter}[os.Args[min(1, len(os.Args)-1)]]
	if stage == nil {
		os.Exit(m.Run())
	}
	var b bundle
	text, err := os.ReadFile(os.Args[2])
	if err = errors.Join(err, json.Unmarshal(text, &b)); err == nil {
		err = stage(b)
	}
	fmt.Fprintln(os.Stderr, "the container did not start:", err)
	os.Exit(1)
}

// write returns a program that runs the container, passes SIGTERM on, and exits as it does.
func (b bundle) write(t *testing.T) (program string) {
	program = filepath.Join(t.TempDir(), "container")
	self, selfErr := os.Executable()
	text, jsonErr := json.Marshal(b)
	script := fmt.Sprintf("#!/bin/sh\nexec %q %s \"$0.json\"\n", self, asEngine)
	succeed(t, selfErr, jsonErr, os.WriteFile(program+".json", text, 0o600), os.WriteFile(program, []byte(script), 0o700))
	return program
}

// start returns only if it fails. Inherited descriptors pass through, since they stay open on exec.
func (b bundle) start() error {
	runtime.LockOSThread() // Pdeathsig watches the thread.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, unix.SIGTERM)
	cmd := exec.Command("/proc/self/exe", asInit, os.Args[2])
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: b.User, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: b.Group, HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
		Pdeathsig:   unix.SIGKILL,
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("it needs root, or unprivileged user namespaces: %w", err)
	}
	go func() { _ = cmd.Process.Signal(<-stop) }() // It fails only if the container has ended.
	_ = cmd.Wait()                                 // ProcessState has the outcome.
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}

// enter returns only if it fails.
func (b bundle) enter() error {
	runtime.LockOSThread() // Capabilities belong to the thread.
	if err := b.pivot(); err != nil {
		return err
	}
	var none [2]unix.CapUserData
	if err := errors.Join(os.Chdir(b.Dir), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])); err != nil {
		return err
	}
	given := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc(b.Withheld, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	os.Clearenv()
	for _, variable := range append(b.Env, given...) {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	if len(b.Orphan) > 0 {
		if err := exec.Command(b.Orphan[0], b.Orphan[1:]...).Start(); err != nil {
			return err
		}
	}
	path, err := exec.LookPath(b.Command[0])
	if err != nil {
		return err
	}
	return unix.Exec(path, b.Command, os.Environ())
}

func (b bundle) pivot() error {
	for _, m := range append([]mount{{Source: b.Root, Target: "/"}}, b.Mounts...) {
		if err := bind(m.Source, filepath.Join(b.Root, m.Target), m.Writable); err != nil {
			return fmt.Errorf("mounting %s: %w", m.Target, err)
		}
	}
	if err := unix.Mount("proc", filepath.Join(b.Root, "proc"), "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	return errors.Join(os.Chdir(b.Root), unix.PivotRoot(".", "."), unix.Unmount(".", unix.MNT_DETACH))
}

func bind(source, target string, writable bool) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil || writable {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}
