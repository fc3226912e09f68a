package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agenthost/agenthost/cmd/internal/stack"
)

const (
	warmTurns = 100
	// growthWindow is how many turns stand for one point of a conversation.
	growthWindow = 40
)

// The order of the subjects, in every list of them.
const (
	bareSDK = iota
	hookedSDK
	stockServer
	agentHost
	subjects
)

// warmRounds is what the sessions of 100 turns came to.
type warmRounds struct {
	turns                           [subjects]samples
	tails                           [subjects]samples // each session's p99 over its p50
	stock, host, supervisor, warden footprints
}

type footprints struct{ resident, private, cpu samples }

// note records a process as it is after the turns, and its CPU time since before them.
func (f *footprints) note(pid int, before footprint) error {
	now, err := footprintOf(pid)
	f.resident, f.private = append(f.resident, now.resident), append(f.private, now.private)
	f.cpu.add((now.cpu - before.cpu) / warmTurns)
	return err
}

func (c *goalsCmd) warm(ctx context.Context, l *lab, r *report) error {
	var w warmRounds
	for range c.Rounds {
		if err := l.withHost(ctx, stack.Options{}, func(s *stack.Stack) error { return w.measure(ctx, l, s) }); err != nil {
			return err
		}
	}
	r.judge("Warm text turn, p50, against the bare SDK", ratio, w.turns[agentHost].median()/w.turns[bareSDK].median(), 2.2, 1.5)
	r.judge("p99 against our own p50, first 100 turns", ratio, w.tails[agentHost].median(), 2.5, 2)
	r.judge("Host RSS after 100 turns, without the runtime", mebibytes, w.host.resident.median(), 40, 30)
	for _, p := range []float64{50, 99} {
		row := []string{fmt.Sprintf("Text turn, p%g of %d", p, len(w.turns[agentHost]))}
		for _, turns := range w.turns {
			row = append(row, ms(turns.percentile(p)))
		}
		r.beside.add(row...)
	}
	r.beside.add("Server's CPU time a turn", "", "", ms(w.stock.cpu.median()), ms(w.host.cpu.median()))
	r.beside.add("Server's RSS after 100 turns", "", "", mib(w.stock.resident.median()), mib(w.host.resident.median()))
	r.beside.add("The part not mapped from files", "", "", mib(w.stock.private.median()), mib(w.host.private.median()))
	r.details.add("Supervisor's and warden's RSS after 100 turns, beside the host's", mib(w.supervisor.resident.median()+w.warden.resident.median()))
	r.details.add("The part not mapped from the host's executable", mib(w.supervisor.private.median()+w.warden.private.median()))
	return nil
}

func (w *warmRounds) measure(ctx context.Context, l *lab, s *stack.Stack) error {
	plain, hooked, err := l.startBaselines(ctx)
	if err != nil {
		return err
	}
	defer plain.close()
	defer hooked.close()
	server, err := l.startStock()
	if err != nil {
		return err
	}
	defer server.close()
	stockPID, hostPID := server.cmd.Process.Pid, s.Host().PID
	supervisorPID, err := descendant(hostPID, supervisor)
	wardenPID, wardenErr := descendant(hostPID, warden)
	if err := errors.Join(err, wardenErr, awaitIdle(ctx, stockPID)); err != nil {
		return err
	}
	stockBefore, stockErr := footprintOf(stockPID)
	hostBefore, hostErr := footprintOf(hostPID)
	times, err := alternate(ctx, warmTurns, plain.send, hooked.send, server.send, toHost(s))
	if err := errors.Join(err, stockErr, hostErr); err != nil {
		return err
	}
	for i, turns := range times {
		w.turns[i], w.tails[i] = append(w.turns[i], turns...), append(w.tails[i], turns.percentile(99)/turns.median())
	}
	return errors.Join(w.stock.note(stockPID, stockBefore), w.host.note(hostPID, hostBefore), w.supervisor.note(supervisorPID, footprint{}),
		w.warden.note(wardenPID, footprint{}))
}

// growth compares what the host adds early and late in one conversation. It is judged over both
// baselines, since the SDK's request handler, which carries the whole conversation, grows too.
func (c *goalsCmd) growth(ctx context.Context, l *lab, r *report) error {
	plain, hooked, err := l.startBaselines(ctx)
	if err != nil {
		return err
	}
	defer plain.close()
	defer hooked.close()
	return l.withHost(ctx, stack.Options{}, func(s *stack.Stack) error {
		senders := []sender{plain.send, hooked.send, toHost(s)}
		early, err := alternate(ctx, growthWindow/2, senders...)
		if err != nil {
			return err
		}
		var between errgroup.Group
		for _, send := range senders {
			between.Go(func() error { return send.talk(ctx, c.Turns-growthWindow) })
		}
		if err := between.Wait(); err != nil {
			return err
		}
		late, err := alternate(ctx, growthWindow, senders...)
		if err == nil {
			r.judgeGrowth(c.Turns, early, late)
		}
		return err
	})
}

func (r *report) judgeGrowth(turn int, early, late []samples) {
	const host = 2
	added := func(times []samples, base int) float64 { return times[host].minus(times[base]).median() }
	measure := fmt.Sprintf("Our added time at turn %d against turn 10", turn)
	r.judge(measure+", over the bare SDK", ratio, added(late, bareSDK)/added(early, bareSDK), 2, 1.2)
	r.judge("The same, over the SDK with empty callbacks", ratio, added(late, hookedSDK)/added(early, hookedSDK), 2, 1.2)
	for i, times := range [][]samples{early, late} {
		r.beside.add(fmt.Sprintf("Text turn near turn %d, p50 of %d", []int{10, turn}[i], len(times[host])),
			ms(times[bareSDK].median()), ms(times[hookedSDK].median()), "", ms(times[host].median()))
	}
}

// awaitIdle waits until a process and its descendants have finished starting.
func awaitIdle(ctx context.Context, pid int) error {
	const quiet = 60 * time.Millisecond // several ticks of the kernel's CPU accounting
	for last := time.Duration(-1); ctx.Err() == nil; time.Sleep(quiet) {
		used, err := footprintOfAll(pid)
		if err != nil || used.cpu == last {
			return err
		}
		last = used.cpu
	}
	return context.Cause(ctx)
}
