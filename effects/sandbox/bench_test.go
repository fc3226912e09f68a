package sandbox

import (
	"bufio"
	"io"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/agenthost/agenthost/effects/copilot/install"
	"github.com/agenthost/agenthost/effects/copilot/manifest"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// launcher returns the command that runs a shell, and what to call once that has ended.
type launcher func(verified func() error, args ...string) (*exec.Cmd, func() error)

// eachLauncher measures a plain shell, and one at each level with the network closed.
func eachLauncher(b *testing.B, measure func(*testing.B, launcher)) {
	// Most of a start is the supervisor's and the warden's own, so they are the real binary.
	host := filepath.Join(b.TempDir(), "agenthost")
	b.Setenv("CGO_ENABLED", "0") // As it is shipped.
	must.OK(b, exec.Command("go", "build", "-o", host, "../../cmd/agenthost").Run())
	b.Run("direct", func(b *testing.B) {
		measure(b, func(verified func() error, args ...string) (*exec.Cmd, func() error) {
			must.OK(b, verified())
			return exec.Command("/bin/sh", args...), func() error { return nil }
		})
	})
	for _, level := range []Level{Basic, Full} {
		b.Run(string(level), func(b *testing.B) {
			_, options := layout(b)
			options.Isolation, options.ClosedNetwork = level, true
			measure(b, func(verified func() error, args ...string) (*exec.Cmd, func() error) {
				process := must.Get(must.Get(NewJail(options)).Launch(Program{Path: "/bin/sh", Args: args, Verified: verified}))
				process.Path = host
				return command(process), process.Close
			})
		})
	}
}

func verifiedAlready() error { return nil }

// BenchmarkStart is the time from nothing until a program has spoken.
func BenchmarkStart(b *testing.B) { measureStart(b, verifiedAlready) }

// BenchmarkStartWhileVerifying is the same in a host, which hashes the runtime's files meanwhile.
func BenchmarkStartWhileVerifying(b *testing.B) {
	dir := must.Get(install.DefaultDir())
	measureStart(b, func() error {
		_, err := manifest.Verify(b.Context(), dir)
		return err
	})
}

func measureStart(b *testing.B, verify func() error) {
	eachLauncher(b, func(b *testing.B, launch launcher) {
		for b.Loop() {
			verified := sync.OnceValue(verify)
			go func() { _ = verified() }()
			cmd, end := launch(verified, "-c", "echo")
			out := must.Get(cmd.StdoutPipe())
			must.OK(b, cmd.Start())
			must.Get(out.Read(make([]byte, 1)))
			b.StopTimer()
			must.OK(b, cmd.Wait())
			must.OK(b, end())
			b.StartTimer()
		}
	})
}

// BenchmarkCommand is the time that a running shell takes to run another.
func BenchmarkCommand(b *testing.B) {
	eachLauncher(b, func(b *testing.B, launch launcher) {
		cmd, end := launch(verifiedAlready)
		in, out := must.Get(cmd.StdinPipe()), bufio.NewReader(must.Get(cmd.StdoutPipe()))
		must.OK(b, cmd.Start())
		for b.Loop() {
			must.Get(io.WriteString(in, "/bin/bash -c /bin/echo\n"))
			must.Get(out.ReadString('\n'))
		}
		must.OK(b, in.Close())
		must.OK(b, cmd.Wait())
		must.OK(b, end())
	})
}

func BenchmarkSweepOfNothing(b *testing.B) {
	_, options := layout(b)
	sh := startShell(b, options, Program{})
	for b.Loop() {
		sh.sweep()
	}
}
