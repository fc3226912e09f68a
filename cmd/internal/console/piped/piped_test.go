package piped

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestOnlyAProgramsOutputIsExpected(t *testing.T) {
	for name, c := range map[string]struct {
		command  []string
		expected bool
	}{
		"a parent that keeps the pipe open": {nil, false},
		"a command that has yet to write":   {[]string{"tail", "-f", "empty"}, true},
		"sleep":                             {[]string{"sleep", "600"}, false},
		"tail of nothing":                   {[]string{"tail", "-f", os.DevNull}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must.OK(t, os.WriteFile("empty", nil, 0o600))
			pipe, writer, err := os.Pipe()
			must.OK(t, err)
			defer pipe.Close()
			defer writer.Close()
			if c.command != nil {
				command := exec.CommandContext(t.Context(), c.command[0], c.command[1:]...)
				command.Stdout = writer
				must.OK(t, command.Start())
				t.Cleanup(func() { _ = command.Wait() }) // It is killed.
				must.Eventually(t, "its arguments", func() bool {
					return strings.HasPrefix(string(must.Get(os.ReadFile(filepath.Join("/proc", strconv.Itoa(command.Process.Pid), "cmdline")))), c.command[0])
				})
			}
			must.Equal(t, "while it is silent", Expected(t.Context(), pipe, 0), c.expected)
			must.Value(writer.WriteString("x"))(t)
			must.Equal(t, "once it has input", Expected(t.Context(), pipe, 0), true)
		})
	}
}
