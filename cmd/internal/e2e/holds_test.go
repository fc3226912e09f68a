package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// callName is an owner's route, or for material what is read or written.
type callName string

const (
	readRegistration callName = "read registration"
	readPlacement    callName = "read placement"
	readSkills       callName = "read skills"
	readText         callName = "read text"
	readCache        callName = "read cache"
	readJournal      callName = "read journal"
	writePrompt      callName = "write prompt"
	writeAnswer      callName = "write answer"
	writeCache       callName = "write cache"
	writeConfig      callName = "write configuration"
	registerSource   callName = "register source"
	recordOutcome    callName = "record outcome"
	acknowledgeUsage callName = "acknowledge usage"
)

var shortNames = map[string]callName{
	wire.PatternRegistration: readRegistration, wire.PatternPlacement: readPlacement, wire.PatternSkills: readSkills,
	wire.PatternJournal: readJournal, wire.PatternConfiguration: writeConfig, wire.PatternSource: registerSource,
	wire.PatternUsageAck: acknowledgeUsage,
}

// witnesses are the five reads of an authority check, by what each one shows.
var witnesses = map[owners.Authority]callName{
	owners.Registration: readRegistration, owners.Lease: readPlacement, owners.Skills: readSkills,
	owners.Observe: wire.PathSourceVerify, owners.Model: wire.PathModelVerify,
}

func (name callName) isCheck() bool {
	for _, witness := range witnesses {
		if name == witness {
			return true
		}
	}
	return false
}

func nameOf(call *ownerstest.Call) callName {
	switch call.Pattern {
	case wire.PatternMaterialRead:
		if kind, _ := wire.ParseEnum[wire.MaterialKind](path.Base(call.Path)); kind == wire.MaterialSDKCache {
			return readCache
		}
		return readText
	case wire.PatternCalls:
		if write, _ := wire.DecodeRequest[wire.CallRecordWrite](call.Request); write.Record.Outcome.Final() {
			return recordOutcome
		}
	case wire.PatternMaterial:
		switch write, _ := wire.DecodeRequest[wire.MaterialWrite](call.Request); {
		case write.Role == nil:
			return writeCache
		case *write.Role == wire.RoleUser:
			return writePrompt
		}
		return writeAnswer
	}
	if name, ok := shortNames[call.Pattern]; ok {
		return name
	}
	return callName(call.Pattern)
}

// point is a moment in the host's dealings with the owners: a stage of the nth call of one name.
type point struct {
	stage ownerstest.Stage
	call  callName
	nth   int
}

func before(call callName) point { return point{ownerstest.Before, call, 1} }
func after(call callName) point  { return point{ownerstest.After, call, 1} }

func (p point) String() string { return fmt.Sprint(p.stage, " ", p.call, " ", p.nth) }

// trace is the points that have been passed, in order.
type trace struct {
	mu     sync.Mutex
	passed []point
	counts map[point]int
}

func (t *trace) pass(call *ownerstest.Call) point {
	kind := point{stage: call.Stage, call: nameOf(call)}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[kind]++
	p := point{kind.stage, kind.call, t.counts[kind]}
	t.passed = append(t.passed, p)
	return p
}

func (t *trace) points() []point {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.passed)
}

func (t *trace) calls(name callName) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[point{stage: ownerstest.Before, call: name}]
}

// intercept replaces the owners' hook, and counts from one again.
func (r rig) intercept(hook func(context.Context, point, *ownerstest.Call) error) *trace {
	t := &trace{counts: map[point]int{}}
	r.Owners.Intercept(func(ctx context.Context, call *ownerstest.Call) error { return hook(ctx, t.pass(call), call) })
	return t
}

func (r rig) record() *trace { return r.at(point{}, nil) }

// at acts at one point. An error is the owner's reply.
func (r rig) at(wanted point, act func() error) *trace {
	return r.intercept(func(_ context.Context, p point, _ *ownerstest.Call) error {
		if p == wanted {
			return act()
		}
		return nil
	})
}

// refuseAll answers every call of these names with an error.
func (r rig) refuseAll(err error, names ...callName) *trace {
	return r.intercept(func(_ context.Context, p point, _ *ownerstest.Call) error {
		if slices.Contains(names, p.call) {
			return err
		}
		return nil
	})
}

// rewrite changes an owner's replies to the calls of one name.
func rewrite[Reply any](r rig, name callName, change func(*Reply)) *trace {
	return r.intercept(func(_ context.Context, p point, call *ownerstest.Call) error {
		if p.call != name {
			return nil
		}
		return ownerstest.Rewrite(call, change)
	})
}

// hold is a place where the host is kept waiting.
type hold struct {
	reached, released chan struct{}
	reach             func()
}

func newHold() *hold {
	h := &hold{reached: make(chan struct{}), released: make(chan struct{})}
	h.reach = sync.OnceFunc(func() { close(h.reached) })
	return h
}

func (h *hold) release() { close(h.released) }

// holdModel makes the model keep back its replies until they are released.
func (r rig) holdModel() *hold {
	h := newHold()
	r.Scripted.SetScript(func(request *scripted.Request) scripted.Reply {
		reply := obey(request)
		reply.Hold = h.released
		h.reach()
		return reply
	})
	return h
}

// activity is something that runs until the host stops it.
type activity struct {
	prompt           string
	started, stopped chan struct{}
}

// endlessStream has the model begin an answer and never finish it.
func (r rig) endlessStream() *activity {
	a := &activity{prompt: "go on for ever", started: make(chan struct{}), stopped: make(chan struct{})}
	begin, end := sync.OnceFunc(func() { close(a.started) }), sync.OnceFunc(func() { close(a.stopped) })
	r.Scripted.SetScript(func(*scripted.Request) scripted.Reply {
		begin()
		return scripted.Reply{Text: "Once upon a time", Stall: make(chan struct{}), Left: end}
	})
	return a
}

// endlessShell is a command with a background child and a detached one. They all
// hold a FIFO open, so its end shows that the last of them is gone.
func (r rig) endlessShell() *activity {
	a := &activity{
		prompt:  "run: exec 3>alive; sleep 600 & setsid sleep 600 & echo >&3; sleep 600",
		started: make(chan struct{}), stopped: make(chan struct{}),
	}
	must.OK(r, syscall.Mkfifo(r.path("alive"), 0o600))
	go func() {
		fifo, err := os.Open(r.path("alive"))
		if err != nil {
			return // The test then waits in vain, and says so.
		}
		defer fifo.Close()
		lines := bufio.NewReader(fifo)
		if _, err := lines.ReadString('\n'); err != nil {
			return
		}
		close(a.started)
		if _, err := io.Copy(io.Discard, lines); err == nil {
			close(a.stopped)
		}
	}()
	return a
}

var activities = map[string]func(rig) *activity{"shell command": rig.endlessShell, "model stream": rig.endlessStream}

// busy begins the activity's turn, and returns once it is under way.
func (r rig) busy(a *activity) <-chan error {
	r.Helper()
	turn := r.Begin(message(a.prompt))
	must.Receive(r, "the work to start", a.started)
	return turn
}
