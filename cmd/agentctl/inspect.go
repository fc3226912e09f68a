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

// Help says what the page can know.
func (*inspectCmd) Help() string {
	return `The page's address holds a secret, and shows the conversation to whoever has it.

The turns come from the owners' records, so they are there with nothing running. Only a running host
knows the turns that wait, those that it refused, and where the time of its last 16 turns went.
A turn is "interrupted" if its host stopped or died first, and "unfinished" if the records show no end
and the host does not answer. One that failed while Events was down may show no cause.`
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
