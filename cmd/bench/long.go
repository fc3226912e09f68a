package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
)

// smallCapacity makes the runtime compact every few hundred turns, as it would in a real session.
const smallCapacity = 16_000

// long compares the end of one long conversation with the bare SDK's. It takes the mean over a tenth of
// the turns, so that compactions and whatever else is done now and then are paid for.
func (c *goalsCmd) long(ctx context.Context, l *lab, r *report) error {
	plain, err := l.startBare(ctx, bareOptions{capacity: smallCapacity})
	if err != nil {
		return err
	}
	defer plain.close()
	runtime, err := descendant(os.Getpid(), 1)
	if err != nil {
		return err
	}
	return l.withHost(ctx, stack.Options{Terms: terms.Terms{Owners: owners.Options{MaxPromptTokens: smallCapacity}}}, func(s *stack.Stack) error {
		senders, window := []sender{plain.send, toHost(s)}, c.LongTurns/10
		var before errgroup.Group
		for _, send := range senders {
			before.Go(func() error { return send.talk(ctx, c.LongTurns-window) })
		}
		if err := before.Wait(); err != nil {
			return err
		}
		late, err := alternate(ctx, window, senders...)
		if err != nil {
			return err
		}
		theirs, bareErr := footprintOfAll(runtime)
		ours, err := footprintOfAll(s.Host().PID)
		if err := errors.Join(err, bareErr); err != nil {
			return err
		}
		turn := fmt.Sprintf("Turn %d of a compacting conversation", c.LongTurns)
		r.judge(turn+", against the bare SDK: time", ratio, late[1].mean()/late[0].mean(), 0.5, 0.3)
		r.judge("The same: memory of all processes", ratio, ours.resident/theirs.resident, 0.5, 0.3)
		r.beside.add(fmt.Sprintf("%s, mean of %d", turn, window), ms(late[0].mean()), "", "", ms(late[1].mean()))
		r.beside.add("RSS of all processes then", mib(theirs.resident), "", "", mib(ours.resident))
		r.beside.add("The part not mapped from files", mib(theirs.private), "", "", mib(ours.private))
		return nil
	})
}
