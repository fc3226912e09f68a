package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
)

// withStack opens a stack that other commands can reach, and closes it after use. It has no host yet.
func withStack(ctx context.Context, out *console, options stack.Options, use func(*stack.Stack) error) error {
	s, err := stack.Open(ctx, options)
	if err != nil {
		return err
	}
	stop, err := control.Serve(s)
	if err != nil {
		return errors.Join(err, s.Close())
	}
	err = use(s)
	defer out.working("Stopping")()
	return errors.Join(cmp.Or(s.Damage(), err), stop(), s.Close())
}

// call runs an operation in the stack that another agentctl keeps on the folder.
func call[In, Out any](ctx context.Context, flags dirFlags, route control.Route[In, Out], in In) (out Out, err error) {
	dir, err := flags.dir()
	if err != nil {
		return out, err
	}
	return route.Call(ctx, dir, in)
}

// perform is [call] for an operation with no result: it shows progress, and then prints outcome.
func perform[In any](ctx context.Context, out *console, flags dirFlags, route control.Route[In, control.None], in In, progress, outcome string) error {
	done := out.working(progress)
	_, err := call(ctx, flags, route, in)
	done()
	if err != nil {
		return err
	}
	return out.print(outcome)
}

// reportFlags belong to the commands that show a session's records.
type reportFlags struct {
	dirFlags
	JSON bool `help:"Print JSON."`
}

// report prints what ask finds, as JSON or in the words of describe.
func report[T any](ctx context.Context, out *console, flags reportFlags, ask func(conversation, context.Context) (T, error), describe func(T) string) error {
	value, err := read(ctx, flags.dirFlags, ask)
	switch {
	case err != nil:
		return err
	case flags.JSON:
		return printJSON(out, value)
	}
	return out.print(describe(value))
}

// facts is a list of labelled values, one a line.
type facts struct{ strings.Builder }

func (f *facts) add(label, format string, args ...any) {
	fmt.Fprintf(f, "%-14s %s\n", label, fmt.Sprintf(format, args...))
}
