package main

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agenthost/agenthost/spec/wire"
)

// promptArg is the text of a turn.
type promptArg struct {
	Text string `arg:"" help:"The prompt, in quotes, or - to read it from stdin."`
}

// read returns the prompt, and refuses a bad one before anything is started.
func (p promptArg) read(ctx context.Context, out *console) (string, error) {
	if p.Text != "-" {
		return p.Text, wire.ValidatePrompt(p.Text)
	}
	// A read of stdin cannot be interrupted, so a signal leaves it behind.
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(out.stdin, unicode.BOMOverride(transform.Nop)), wire.MaxPromptBytes+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("reading stdin: %w", err)
		}
	}
	if len(text) > wire.MaxPromptBytes {
		return "", wire.Errorf(wire.CodeA2AMessageInvalid, "stdin holds more than the limit of %d bytes", wire.MaxPromptBytes)
	}
	return string(text), wire.ValidatePrompt(string(text))
}
