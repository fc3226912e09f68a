package effects

import (
	"context"
	"fmt"

	"github.com/agenthost/agenthost/effects/conversation"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// checkpointJobs are those of one turn's checkpoint.
func checkpointJobs(store port.Checkpoints, turn wire.UUID, feed *tasks.Feed) jobs {
	tell := func(notice string) { feed.Report(native.Progress{Kind: native.Notice, Text: notice}) }
	var taken func(context.Context) error
	record := plain(func(ctx context.Context) (err error) {
		if taken != nil {
			err = taken(ctx)
		}
		if taken = nil; err != nil {
			tell(fmt.Sprintf("What this turn changed could not be recorded yet: %v", err))
		}
		return err
	})
	return jobs{
		states.TakeCheckpoint: plain(func(ctx context.Context) (err error) {
			if taken, err = store.Begin(ctx, turn, tell); err != nil {
				if ctx.Err() == nil {
					tell(fmt.Sprintf("No tool may change files, since they cannot be recorded for undo: %v. Mend that, or go without undo: agentctl takes --no-checkpoints.", err))
				}
				return wire.Errorf(wire.CodeCheckpointFailed, "%w; so the workspace cannot be recorded for undo, and no tool may change it until the user mends that or turns checkpoints off", err)
			}
			return nil
		}),
		states.RecordChanges:  record,
		states.DropCheckpoint: record, // The take may have succeeded just as it was called off.
	}
}

// withNews sends a prompt behind what the model has not heard of undos, and keeps any other away meanwhile.
func withNews(store port.Checkpoints, c *conversation.Conversation, send func(ctx context.Context, news string) (fsm.Signal, error)) job {
	return func(ctx context.Context) (fsm.Signal, error) {
		if store == nil {
			return send(ctx, "")
		}
		var rebuiltAt int64
		if journal := c.Recovery().Journal; journal != nil {
			rebuiltAt = journal.ThroughPosition
		}
		news, leave, err := store.Attend(ctx, rebuiltAt)
		if err != nil {
			return "", wire.AsError(err).WithSent(wire.SentNo)
		}
		signal, err := send(ctx, news)
		leave(err == nil)
		return signal, err
	}
}
