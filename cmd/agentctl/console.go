package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/cmd/internal/console/remedy"
	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/spec/wire"
)

// console is a command's output. Results go to stdout, all else to stderr.
type console struct {
	stdout, stderr io.Writer
}

// print writes a result, and ends its last line. It is cleaned even for a pipe,
// which usually ends at a terminal too; printJSON keeps text exact.
func (c *console) print(text string) error {
	_, err := fmt.Fprintln(c.stdout, strings.TrimSuffix(terminal.Clean(text), "\n"))
	return err
}

func printJSON[T any](c *console, value T) error {
	text, err := json.Marshal(value, jsontext.WithIndent("  "), json.Deterministic(true))
	if err != nil {
		return err
	}
	return c.print(terminal.EscapeJSON(string(text)))
}

// note tells the user something on the side. If stderr is gone, the work still goes on.
func (c *console) note(format string, args ...any) {
	_, _ = fmt.Fprintln(c.stderr, terminal.Clean(fmt.Sprintf(format, args...)))
}

// working shows that a long step is under way, until done is called. A quick one shows nothing.
func (c *console) working(label string) (done func()) {
	const wipe = "\r\x1b[K"
	interval, format, end := 10*time.Second, "%s… %s\n", ""
	if terminal.Is(c.stderr) {
		interval, format, end = time.Second, wipe+"%s… %s", wipe
	}
	start, stop := time.Now(), make(chan struct{})
	var shown sync.WaitGroup
	shown.Go(func() {
		for last := ""; ; last = end {
			select {
			case <-time.After(interval):
				_, _ = fmt.Fprintf(c.stderr, format, label, time.Since(start).Round(time.Second))
			case <-stop:
				_, _ = io.WriteString(c.stderr, last)
				return
			}
		}
	})
	return func() {
		close(stop)
		shown.Wait()
	}
}

// explain prints a failure's code, its cause and what to do.
func (c *console) explain(err error) {
	refusal, ok := errors.AsType[*wire.Error](err)
	if !ok {
		c.note("agentctl: %v", err)
		if errors.Is(err, control.ErrNotRunning) {
			c.note("  to do: Start `agentctl dev` with the same --dir or --workspace, or use `agentctl run`.")
		}
		return
	}
	entry := remedy.For(refusal.Code)
	c.note("agentctl: %s (%d)\n  cause: %s", refusal.Code, refusal.Code.Status(), entry.Cause)
	if refusal.Detail != "" {
		c.note("         %s", refusal.Detail)
	}
	if refusal.Sent != "" {
		c.note("  sent to the model: %s", refusal.Sent)
	}
	c.note("  to do: %s", entry.Action)
}
