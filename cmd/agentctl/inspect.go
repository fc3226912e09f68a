package main

import (
	"context"
	"errors"

	"github.com/agenthost/agenthost/cmd/internal/inspector"
)

type inspectCmd struct {
	dirFlags
	Port uint16 `placeholder:"N" help:"Port of 127.0.0.1 to listen on. Default: a free one."`
}

// Help shows an example.
func (*inspectCmd) Help() string {
	return "Example, beside `agentctl dev`:\n\n\tagentctl inspect\n\nThe page is read-only. Its address holds a secret, and shows the conversation to whoever has it."
}

// Run starts no browser: the address would be in its arguments, where other processes can read it.
func (c *inspectCmd) Run(ctx context.Context, out *console) error {
	source, err := c.venue.conversation(ctx)
	if err != nil {
		return err
	}
	if _, err := source.Report(ctx); err != nil && !errors.Is(err, inspector.ErrSilent) {
		return err
	}
	page, err := inspector.Listen(source, c.Port)
	if err != nil {
		return err
	}
	out.note("Open this address in a browser. Ctrl-C stops the inspector.")
	if err := out.print(page.URL()); err != nil {
		return err
	}
	return page.Serve(ctx)
}
