package a2a

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func agentctl(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), must.Patience)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, must.Value(harness.Agentctl())(t), args...)
	command.Env = append(os.Environ(), "NO_COLOR=1", "XDG_CONFIG_HOME="+t.TempDir(), "PATH="+filepath.Dir(must.Value(harness.Agenthost())(t))+":"+os.Getenv("PATH"))
	return command
}

// person sits at a pseudo-terminal.
type person struct {
	t        *testing.T
	keyboard *os.File

	mu     sync.Mutex
	screen []byte
	read   int
}

// sitAt starts a command on a terminal. A Stdout that is set stays.
func sitAt(t *testing.T, command *exec.Cmd) *person {
	master := must.Value(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))(t)
	must.OK(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number := must.Value(unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN))(t)
	tty := must.Value(os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0))(t)
	command.Stdin, command.Stderr, command.SysProcAttr = tty, tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if command.Stdout == nil {
		command.Stdout = tty
	}
	must.OK(t, command.Start())
	must.OK(t, tty.Close())
	p := &person{t: t, keyboard: master}
	go func() { _, _ = io.Copy(p, master) }() // It ends with an error when the command does.
	t.Cleanup(func() {
		if _ = master.Close(); t.Failed() {
			t.Logf("the screen: %q", p.all())
		}
	})
	return p
}

func (p *person) Write(output []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.screen = append(p.screen, output...)
	return len(output), nil
}

func (p *person) all() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.screen)
}

// sees waits for each text in turn, after what was seen before.
func (p *person) sees(texts ...string) *person {
	p.t.Helper()
	for _, text := range texts {
		must.Eventually(p.t, strconv.Quote(text), func() bool {
			i := strings.Index(p.all()[p.read:], text)
			if i >= 0 {
				p.read += i + len(text)
			}
			return i >= 0
		})
	}
	return p
}

func (p *person) types(keys string) { must.Value(p.keyboard.WriteString(keys))(p.t) }

func TestChat(t *testing.T) {
	t.Parallel()
	const hostile = "\x1b]0;title\a\x1b[2J\u009b"
	release := make(chan struct{})
	s := harness.Start(t, func(r *scripted.Request) scripted.Reply {
		switch {
		case r.Prompt == "paint" && r.Step == 0:
			return scripted.Reply{Text: "a" + hostile, Calls: scripted.Bash("echo b # " + hostile).Calls}
		case r.Prompt == "slowly" && r.Step == 0:
			return scripted.Reply{Text: "Thinking", Stall: release, Calls: scripted.Bash("echo x > typed-ahead").Calls}
		default:
			return obey(r)
		}
	}, ask(wire.CallShell))
	stop := must.Value(control.Serve(s.Stack))(t)
	t.Cleanup(func() { must.OK(t, stop()) })
	dir := "--dir=" + string(s.Dir)

	t.Run("on a terminal", func(t *testing.T) {
		command := agentctl(t, "chat", dir)
		p := sitAt(t, command)
		p.sees("> ").types("paint\r")
		p.sees("a␛]0;title", "│ echo b # ␛]0;title", "Allow? [y/a/N]").types("y\r")
		p.sees("• bash echo b", "200 tokens in, 20 out", "> ").types("stall\r")
		p.sees(stalled).types("\x03")
		p.sees("Canceled.", "> ").types("slowly\r")
		p.sees("Thinking").types("y\r")
		p.sees("Working…")
		close(release)
		p.sees("Allow? [y/a/N]").types("\r")
		p.sees("✗ bash runtime_approval_denied", "> ").types("junk\x03say \x1b[200~one\rtwo\x1b[201~\r")
		p.sees("one\r\ntwo\r\n100 tokens in", "> ").types("\x03")
		p.sees("Ctrl-C again").types("\x03")
		must.OK(t, command.Wait())
		must.Equal(t, "what a yes typed ahead approved", written(s, "typed-ahead"), "")
		for _, sequence := range []string{"\x1b]", "\x1b[2J", "\u009b"} {
			must.Equal(t, strconv.Quote(sequence)+" reached the terminal", strings.Contains(p.all(), sequence), false)
		}
	})

	t.Run("it renders Markdown, and recalls the last start's messages", func(t *testing.T) {
		command := agentctl(t, "chat", dir)
		p := sitAt(t, command)
		p.sees("> ").types("\x1b[A\x1b\r- **three**\r")
		p.sees("one\r\ntwo\r\n", "• three\r\n", "> ").types("/model other\r")
		p.sees("this chat has joined", "> ").types("\x04")
		must.OK(t, command.Wait())
	})

	t.Run("send keeps stdout for the answer", func(t *testing.T) {
		var stdout bytes.Buffer
		command := agentctl(t, "send", dir, "run printf hi")
		command.Stdout = &stdout
		p := sitAt(t, command)
		p.sees("Allow? [y/a/N]").types("yes\r")
		p.sees("• bash printf hi", "200 tokens in")
		must.OK(t, command.Wait())
		requests := s.Scripted.Requests()
		must.Equal(t, "stdout", stdout.String(), scripted.Report(requests[len(requests)-1]).Text+"\n")
	})

	t.Run("without a terminal the answer is no", func(t *testing.T) {
		command := agentctl(t, "send", dir, "--no-stdin", "run echo x > unasked")
		command.Stdin = strings.NewReader("y\n")
		must.Contain(t, string(must.Value(command.CombinedOutput())(t)), "no terminal to ask on")
		must.Equal(t, "the file", written(s, "unasked"), "")
	})

	t.Run("flags for a stack that runs already are refused", func(t *testing.T) {
		output, _ := agentctl(t, "chat", dir, "--ask=tool.write").CombinedOutput()
		must.Contain(t, string(output), "--ask would have no effect")
	})
}

func TestChatStartsItsOwnStack(t *testing.T) {
	t.Parallel()
	command := agentctl(t, "chat", "--dir", t.TempDir(), "--workspace", t.TempDir())
	command.Stdin = strings.NewReader("\uFEFFone\r\n\ntwo")
	must.Equal(t, "stdout", string(must.Value(command.Output())(t)),
		"[scripted model] You said: one (earlier turns: 0)\n[scripted model] You said: two (earlier turns: 1)\n")
}
