package main

import (
	"context"

	"github.com/agenthost/agenthost/cmd/internal/console/progress"
	"github.com/agenthost/agenthost/cmd/internal/inspector"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

// venue is where a command's conversations are: on this machine, or on a server.
type venue interface {
	// list has the conversation that --session names, or else all.
	list(context.Context) ([]listed, error)
	// conversation is the one that --session names, or else the workspace's latest.
	conversation(context.Context) (conversation, error)
	// remove deletes the one that --session names, or else the workspace's only one, and returns its ID.
	remove(context.Context) (string, error)

	// once readies the conversation for a command that runs one turn, and has follow take that turn to its end.
	once(ctx context.Context, out *console, flags *stackFlags, use func(follow follower) error) error
	// stay keeps the conversation ready for turns until use returns.
	stay(ctx context.Context, out *console, flags *stackFlags, use func() error) error
}

// follower sends a turn's message, and returns its answer.
type follower func(context.Context, *progress.Turn) (string, error)

// conversation is all that commands read of one.
type conversation interface {
	inspector.Source
	// Status is Report for a person who waits for it.
	Status(context.Context) (inspector.Report, error)
	Journal(context.Context) ([]owners.JournalEntry, error)
	Actions(context.Context) ([]owners.ActionRecord, error)
	Audit(context.Context) ([]wire.AuditEntry, error)
	Usage(context.Context) (owners.UsageReport, error)
	Checkpoints(context.Context) ([]wire.ChangeSet, error)
	Changes(ctx context.Context, turn string) ([]wire.ChangedFile, error)
}

// read asks the command's conversation for one thing.
func read[T any](ctx context.Context, flags dirFlags, ask func(conversation, context.Context) (T, error)) (none T, _ error) {
	c, err := flags.venue.conversation(ctx)
	if err != nil {
		return none, err
	}
	return ask(c, ctx)
}
