package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/stack"
)

// command runs agentctl without the person's config file, whose model would be paid for.
func (t *trial) command(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.binary("agentctl"), args...)
	cmd.Env = append(cmd.Environ(), "XDG_CONFIG_HOME="+t.root)
	return cmd
}

// agentctl returns the step that times one command, under its first word, with a line on its standard input.
func (t *trial) agentctl(ctx context.Context, args ...string) func() error {
	return func() error {
		return t.time("`agentctl "+args[0]+"`", nil, func() error {
			cmd := t.command(ctx, args)
			cmd.Stdin = strings.NewReader("hello\n")
			if output, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %.500s", err, output)
			}
			return nil
		})
	}
}

// during times a command that keeps running until ready returns, and stops it once use has.
func (t *trial) during(ctx context.Context, args []string, ready func(stdout *bufio.Reader) error, use func() error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cmd := t.command(ctx, args)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	err = inOrder(func() error {
		return t.time("`agentctl "+args[0]+"`, until ready", nil, func() error { return ready(bufio.NewReader(stdout)) })
	}, use)
	stop()
	_ = cmd.Wait() // It reports the stop.
	return err
}

// sessionCommands times the commands that work on a session, on the folder of a closed stack.
func (t *trial) sessionCommands(ctx context.Context, s *stack.Stack) error {
	line := func(command string, args ...string) []string {
		return append([]string{command, "--dir", string(s.Dir), "--workspace", s.Workspace}, args...)
	}
	on := func(command string, args ...string) func() error { return t.agentctl(ctx, line(command, args...)...) }
	inspect := func() error {
		return t.during(ctx, line("inspect"), func(stdout *bufio.Reader) error { _, err := stdout.ReadString('\n'); return err }, func() error { return nil })
	}
	return repeatedly(on("run", "hello"), func() error {
		return t.during(ctx, line("dev"), func(*bufio.Reader) error { return awaitFile(s.Dir.DevFile()) }, func() error {
			return inOrder(on("send", "hello"), on("chat"), on("status"), on("journal"), on("usage"), inspect,
				on("suspend"), on("resume"), on("send", "hello"), on("outage", "events", "1ms"), on("revoke", "model"))
		})
	})
}

func awaitFile(path string) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
	}
	return errors.New(filepath.Base(path) + " did not appear within a minute")
}

// printCommands times the commands whose work does not depend on a session.
func printCommands(ctx context.Context, l *lab) error {
	progress("measuring commands")
	results := table{{"Command", "Time"}}
	for _, line := range []string{"--version", "diagram", "diagram --format svg turn", "runtime install", "simulate --runs 100", "explore turn"} {
		t := newTrial(l, 0)
		if err := repeatedly(t.agentctl(ctx, strings.Fields(line)...)); err != nil {
			return err
		}
		results.add("`agentctl "+line+"`", ms(t.times[t.names[0]].median()))
	}
	results.print()
	return nil
}
