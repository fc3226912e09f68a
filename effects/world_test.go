package effects_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// world is what outlasts a host: the owners' records, the faults, and the
// oracle's notes. It sees the host only through its ports.
type world struct {
	mu sync.Mutex
	// clock orders events; time.Now is too coarse for that.
	clock      int
	violations []string
	story      []string

	journal             []wire.Envelope
	materials           map[wire.UUID]wire.MaterialRead
	begun               map[wire.UUID]bool
	completed           map[wire.UUID]wire.TurnCompleteRequest
	acked               map[wire.UUID]bool
	permitted, recorded map[wire.Hash]bool

	downUntil map[string]time.Time
	// loseIn counts down the writes until one commits and loses its reply.
	loseIn int

	sent  map[string]bool
	costs map[string][]wire.UUID
	// answered is the prompts whose callers got an answer.
	answered map[string]bool
	prompts  []string
	tree     wire.Hash
	bills    bills
}

func newWorld() *world {
	return &world{
		materials: map[wire.UUID]wire.MaterialRead{}, begun: map[wire.UUID]bool{}, completed: map[wire.UUID]wire.TurnCompleteRequest{},
		acked: map[wire.UUID]bool{}, permitted: map[wire.Hash]bool{}, recorded: map[wire.Hash]bool{}, downUntil: map[string]time.Time{},
		sent: map[string]bool{}, costs: map[string][]wire.UUID{}, answered: map[string]bool{}, tree: wire.HashText("tree"),
		bills: bills{byTurn: map[string]int64{}, charges: map[wire.UUID]wire.Spending{}},
	}
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) tick() int {
	w.clock++
	return w.clock
}

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf(format, args...))
}

func (w *world) require(holds bool, format string, args ...any) {
	if !holds {
		w.violations = append(w.violations, fmt.Sprintf(format, args...))
	}
}

func (w *world) verdict() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.violations) == 0 {
		return ""
	}
	return w.violations[0] + "\n  " + strings.Join(w.story, "\n  ")
}

// The five authorities.
const (
	registration = "registration"
	lease        = "lease"
	skills       = "skills"
	observeGrant = "observe"
	modelGrant   = "model"
)

var authorities = []string{registration, lease, skills, observeGrant, modelGrant}

// pathKey tags a caller's context. The runner hands its values to every call made for that caller.
type pathKey struct{}

func pathOf(ctx context.Context) string {
	path, _ := ctx.Value(pathKey{}).(string)
	return path
}

// lane is one thread of work within a path, with remote waits of its own.
type lane struct{ path, work string }

// instance is one host process as the world sees it.
type instance struct {
	*world
	registration wire.Registration
	// dead is set by a crash: from then on nothing that the host does has any effect.
	dead      bool
	lostReply bool
	revoked   map[string]bool
	// changed makes a revoked registration read as another one, in place of a denial.
	changed bool
	// expires is when the first of the host's bearer and its observe grant runs out.
	expires time.Time
	log     strings.Builder
	// applies lists the authorities that exist so far.
	applies []string
	grant   wire.Grant
	// issued remembers the operations that gave out a secret.
	issued map[wire.UUID]bool

	// waited is when a lane's last remote wait ended; passed, when a path's last passing read of an authority began.
	waited map[lane]int
	passed map[lane]int

	revokedAt           time.Time
	metered             []wire.UUID
	sessionsOpen, sends int
	session             *session
	// delay, if set, keeps the reply to a call on its way.
	delay func(call) time.Duration
}

// call is one round trip.
type call struct {
	owner string
	// work names the lane that waits for the call. A read beside a check has none.
	work      string
	protected bool
	// verifies is the authority that the call reads.
	verifies string
}

var (
	errDown   = wire.Errorf(wire.CodeOwnerUnavailable, "down")
	errDenied = wire.Errorf(wire.CodeOwnerDenied, "denied")
)

func roundTrip[T any](ctx context.Context, in *instance, c call, handle func() (T, error)) (result T, err error) {
	var began int
	in.locked(func() {
		began = in.tick()
		if c.protected {
			in.requireCheck(pathOf(ctx), in.waited[lane{pathOf(ctx), c.work}], c.owner+" call")
		}
	})
	time.Sleep(time.Duration(1+began%3) * time.Millisecond)
	back := time.Millisecond
	in.locked(func() {
		if in.delay != nil {
			back += in.delay(c)
		}
		switch {
		case in.dead || time.Now().Before(in.downUntil[c.owner]):
			err = errDown
		case in.revoked[c.verifies]:
			err = errDenied
		default:
			result, err = handle()
		}
		if c.work != "" && err == nil {
			if in.loseIn--; in.loseIn == 0 {
				err, in.lostReply = errDown, true
			}
		}
	})
	time.Sleep(back)
	in.locked(func() {
		if c.work != "" {
			in.waited[lane{pathOf(ctx), c.work}] = in.tick()
		}
		if at := (lane{pathOf(ctx), c.verifies}); c.verifies != "" && err == nil {
			in.passed[at] = max(in.passed[at], began)
		}
	})
	if err != nil {
		var none T
		return none, err
	}
	return result, nil
}

// requireCheck demands a passing read of every authority that began after a moment.
func (in *instance) requireCheck(path string, since int, effect string) {
	in.require(in.dead || !time.Now().After(in.expires), "%s of %q after the bearer or the grant expired", effect, path)
	for _, authority := range in.applies {
		in.require(in.dead || in.passed[lane{path, authority}] > since, "%s of %q without a fresh read of the %s", effect, path, authority)
	}
}

func (in *instance) owners() port.Owners {
	o := &owners{instance: in}
	return port.Owners{Orchestrator: o, Environment: o, Identity: o, Events: o}
}
