package main

import (
	"bufio"
	"bytes"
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

// command runs without the person's config file, whose model would be paid for.
func (t *trial) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(append(cmd.Environ(), "XDG_CONFIG_HOME="+t.root), t.env...)
	return cmd
}

// shell returns the step that times a line in a folder, and demands that its output has a text so many times.
func (t *trial) shell(ctx context.Context, name, dir, line string, times int, text string) func() error {
	return func() error {
		var output, complaints bytes.Buffer
		cmd := t.command(ctx, "sh", "-c", line)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &output, &complaints
		cmd.Env = append(cmd.Env, "PATH="+t.binaries+":"+os.Getenv("PATH"), "XDG_STATE_HOME="+dir+".state")
		err := t.time(name, nil, cmd.Run)
		if found := bytes.Count(output.Bytes(), []byte(text)); err != nil || found != times {
			return errors.Join(err, fmt.Errorf("%s printed %q %d times, and not %d: %.500s%.500s", line, text, found, times, &output, &complaints))
		}
		return nil
	}
}

// agentctl returns the step that times one command, under its first word, with a line on its standard input.
func (t *trial) agentctl(ctx context.Context, args ...string) func() error {
	return func() error {
		return t.time("`agentctl "+args[0]+"`", nil, func() error {
			cmd := t.command(ctx, t.binary("agentctl"), args...)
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
	cmd := t.command(ctx, t.binary("agentctl"), args...)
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
	for _, line := range []string{"--version", "diagram", "diagram --format svg turn", "runtime install", "simulate --runs 100"} {
		t := newTrial(l, 0)
		if err := repeatedly(t.agentctl(ctx, strings.Fields(line)...)); err != nil {
			return err
		}
		results.add("`agentctl "+line+"`", ms(t.times[t.names[0]].median()))
	}
	results.print()
	return nil
}
