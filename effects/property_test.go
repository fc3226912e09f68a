package effects_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/agenthost/agenthost/effects"
	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/conversation"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

const (
	stranger   wire.Secret = "stranger"
	bearerLife             = 10 * time.Minute
)

// messageKey tags a caller's context with the message that it sends.
type messageKey struct{}

// TestRunnerProperties drives the real runner and core through generated
// histories. The oracle is in the ports: see world, owners and runtime.
func TestRunnerProperties(t *testing.T) {
	if os.Getenv("RAPID_SEED") == "" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			d := &driver{world: newWorld(), workflow: rapid.Bool().Draw(t, "workflow"), version: "1"}
			d.bills.limit = rapid.SampledFrom([]wire.TokenLimit{0, 0, 28, 57, 102}).Draw(t, "budget")
			defer d.stop()
			if err := d.boot(); err != nil {
				t.Fatal(err)
			}
			t.Repeat(rapid.StateMachineActions(d))
			d.healAndDemandProgress()
			d.Check(t)
		})
	})
}

// driver plays Orchestrator, the callers and fate.
type driver struct {
	*world
	workflow bool
	version  string
	callers  sync.WaitGroup
	paths    int
	messages []message
	// saved is the receipt of a suspension that no host has resumed.
	saved *wire.SuspendReceipt
	*process
}

type message struct {
	id   wire.UUID
	text string
}

type process struct {
	in        *instance
	host      *effects.Host
	terminate context.CancelFunc
	exited    chan struct{}
}

func caller() port.Caller {
	return port.Caller{Bearer: "bearer", ExpiresAt: time.Now().Add(bearerLife)}
}

// begin tells the story of a new request, and gives it a path of its own.
func (d *driver) begin(format string, args ...any) context.Context {
	d.paths++
	path := fmt.Sprintf("#%d ", d.paths) + fmt.Sprintf(format, args...)
	d.locked(func() { d.tell("> %s", path) })
	return context.WithValue(context.Background(), pathKey{}, path)
}

// end records a reply. A success is itself a protected effect.
func (in *instance) end(ctx context.Context, err error) {
	path := pathOf(ctx)
	in.tell("%s: %v", path, wire.CodeOf(err))
	if err == nil {
		in.requireCheck(path, max(in.waited[lane{path, "main"}], in.waited[lane{path, "usage"}]), "the reply")
	}
}

func (d *driver) boot() error {
	in := &instance{
		world: d.world, registration: newRegistration(d.workflow), revoked: map[string]bool{}, issued: map[wire.UUID]bool{},
		waited: map[lane]int{}, passed: map[lane]int{}, applies: []string{registration, lease}, expires: time.Now().Add(bearerLife),
	}
	host := effects.New(effects.Options{
		Site:      authority.Site{Owners: in.owners(), ConfigureEndpoint: endpoint, ObservationEndpoint: observe, Image: image},
		Options:   conversation.Options{Runtime: runtime{in, d.version}, Logger: slog.New(slog.NewTextHandler(&in.log, nil)), ModelBindings: bindings},
		Workspace: workspace{in},
		Core:      states.Config{Limits: smallLimits(), Budget: wire.Budget{MaxTokens: d.bills.limit}}, Timeouts: effects.DefaultTimeouts(),
	})
	running, terminate := context.WithCancel(context.Background())
	d.process = &process{in, host, terminate, make(chan struct{})}
	go func(exited chan struct{}) {
		_ = host.Run(running) // A host that ends by itself is replaced like any other.
		close(exited)
	}(d.exited)

	ctx := d.begin("boot")
	err := d.activate(ctx)
	d.locked(func() { in.end(ctx, err) })
	return err
}

func smallLimits() states.Limits {
	limits := states.DefaultLimits()
	limits.PendingTurns, limits.FinishedTurns, limits.Requests = 2, 2, 64
	return limits
}

func (d *driver) activate(ctx context.Context) error {
	r := d.in.registration
	activation := wire.ActivateRequest{Registration: r, ConsumeOperationID: uuid.New(), ExchangeOperationID: uuid.New(), Configuration: configuration}
	var saved *wire.SuspendReceipt
	var restored wire.Hash
	d.locked(func() { saved, d.saved, restored = d.saved, nil, d.tree })
	if saved != nil {
		activation.Configuration, activation.ResumeBootstrap = []byte("null"), &wire.ResumeBootstrap{Resume: resumeOf(saved, r)}
		if _, err := d.host.VerifyWorkspace(ctx, caller(), activation.ResumeBootstrap.Resume); err != nil {
			return err
		}
		d.locked(func() {
			d.require(restored == saved.WorkspaceFlush.TreeSHA256, "a workspace that had changed was accepted")
		})
	}
	delivery := wire.ConfigureRequest{RuntimeInstanceID: r.RuntimeInstanceID, ConfigurationHash: wire.HashBytes(configuration), CredentialExpiresAt: r.ExpiresAt}
	if _, err := d.host.Configure(ctx, caller(), delivery); err != nil {
		return err
	}
	_, err := d.host.Activate(ctx, caller(), activation)
	return err
}

func (d *driver) proof() (proof wire.Proof) {
	d.locked(func() { proof = wire.NewProof(d.in.registration, d.in.grant) })
	return proof
}

// stop also proves that every request is answered: synctest fails a goroutine that never ends.
func (d *driver) stop() {
	d.terminate()
	<-d.exited
	d.callers.Wait()
	d.locked(func() { d.require(d.in.sessionsOpen == 0, "a session outlived its host") })
}

func (d *driver) healAndDemandProgress() {
	d.locked(func() {
		clear(d.downUntil)
		d.loseIn = 0
	})
	d.stop()
	d.locked(func() {
		d.bills.limit *= 1000 // A higher limit lets the conversation go on.
		if d.saved != nil {
			d.tree = d.saved.WorkspaceFlush.TreeSHA256
		}
	})
	err := d.boot()
	if err == nil {
		err = <-d.send(message{uuid.New(), "last tools"}, caller(), wire.DeliveryEnqueue)
	}
	for _, m := range d.messages {
		d.send(m, caller(), wire.DeliveryEnqueue)
		d.callers.Wait()
	}
	d.stop()
	d.locked(func() {
		d.require(err == nil, "the healed host did not work: %v", err)
		d.require(d.in.grant.State == wire.GrantRevoked, "the observe grant outlived its host")
		d.require(d.in.unpaid() == 0, "the healed host left usage unacknowledged")
	})
}

func (d *driver) send(m message, from port.Caller, mode wire.DeliveryMode) <-chan error {
	ctx := context.WithValue(d.begin("send %q as %s, %s", m.text, from.Bearer.Reveal(), mode), messageKey{}, m.id)
	p, request, result := d.process, wire.NewSendRequest(d.proof(), m.id, m.text, mode), make(chan error, 1)
	d.callers.Go(func() {
		response, err := p.host.Send(ctx, from, request)
		d.locked(func() {
			p.in.end(ctx, err)
			if err == nil && !p.in.dead {
				d.answered[m.text] = true
				d.require(from.Bearer != stranger, "a stranger got an answer")
				d.require(response.Text() == "re: "+m.text, "%q was answered with %q", m.text, response.Text())
				d.require(p.in.isDurable(m.id), "%q was answered before it was durable and paid for", m.text)
			}
		})
		result <- err
	})
	return result
}

func (d *driver) Check(t *rapid.T) {
	if verdict := d.verdict(); verdict != "" {
		t.Fatal(verdict)
	}
}

var modes = rapid.SampledFrom([]wire.DeliveryMode{wire.DeliveryEnqueue, wire.DeliveryImmediate})

// pause lets the host get some way into its work before the next action.
func pause(t *rapid.T) {
	time.Sleep(time.Duration(rapid.IntRange(0, 120).Draw(t, "ms")) * time.Millisecond)
}

func (d *driver) Send(t *rapid.T) {
	for range rapid.IntRange(1, 3).Draw(t, "count") {
		script := rapid.SampledFrom([]string{"text", "tools", "slow"}).Draw(t, "script")
		m := message{uuid.New(), fmt.Sprintf("m%d %s", len(d.messages)+1, script)}
		d.messages = append(d.messages, m)
		d.send(m, caller(), modes.Draw(t, "mode"))
	}
	pause(t)
}

func (d *driver) earlier(t *rapid.T) message {
	if len(d.messages) == 0 {
		d.Send(t)
	}
	return d.messages[len(d.messages)-1-rapid.IntRange(0, len(d.messages)-1).Draw(t, "back")]
}

func (d *driver) Retry(t *rapid.T) {
	m, from := d.earlier(t), caller()
	switch rapid.IntRange(0, 4).Draw(t, "twist") {
	case 3:
		m.text += " changed"
	case 4:
		from.Bearer = stranger
	}
	d.send(m, from, modes.Draw(t, "mode"))
	pause(t)
}

// Forge sends a new message with a proof that names a revision which the grant has never had.
func (d *driver) Forge(t *rapid.T) {
	proof := d.proof()
	proof.SourceGrantRevision += 100
	id := uuid.New()
	ctx := context.WithValue(d.begin("send with a forged proof"), messageKey{}, id)
	d.background(ctx, func(p *process) error {
		_, err := p.host.Send(ctx, caller(), wire.NewSendRequest(proof, id, id.String(), wire.DeliveryEnqueue))
		d.locked(func() { d.require(wire.CodeOf(err) == wire.CodeSessionProofInvalid, "a forged proof got %v", err) })
		return err
	})
	pause(t)
}

// Submit sends a message as a task, and follows that to its end.
func (d *driver) Submit(t *rapid.T) {
	m := message{uuid.New(), fmt.Sprintf("m%d task %s", len(d.messages)+1, rapid.SampledFrom([]string{"text", "tools"}).Draw(t, "script"))}
	own := wire.Budget{MaxTokens: rapid.SampledFrom([]wire.TokenLimit{0, 28}).Draw(t, "budget")}
	d.messages = append(d.messages, m)
	p, ctx := d.process, context.WithValue(d.begin("submit %q", m.text), messageKey{}, m.id)
	d.callers.Go(func() {
		task, err := p.host.Submit(context.WithValue(ctx, turnBudgetKey{}, own.MaxTokens), caller(), effects.Message{ID: m.id, Text: m.text, Mode: wire.DeliveryEnqueue, Budget: own})
		if err == nil {
			task, _ = task.WithFeed().Feed.Await(ctx)
		}
		d.locked(func() { p.in.judgeTask(task) })
	})
	pause(t)
}

// List reads the tasks, whichever way they came in and whichever host ran them.
func (d *driver) List(t *rapid.T) {
	ctx := d.begin("list")
	d.background(ctx, func(p *process) error {
		page, err := p.host.Tasks(ctx, caller(), tasks.Query{Size: 10, Answers: true})
		d.locked(func() {
			for _, task := range page.Tasks {
				p.in.judgeTask(task)
			}
		})
		return err
	})
	pause(t)
}

func (in *instance) judgeTask(task tasks.Task) {
	if prompt := string(in.materials[task.ID].Bytes); task.State == tasks.Completed && !in.dead {
		in.require(task.Answer == "re: "+prompt, "the task %q has the answer %q", prompt, task.Answer)
		in.require(in.isDurable(task.ID), "the task %q is completed before it is durable and paid for", prompt)
	}
}

// background makes a request whose reply the history does not wait for.
func (d *driver) background(ctx context.Context, request func(*process) error) {
	p := d.process
	d.callers.Go(func() {
		err := request(p)
		d.locked(func() { p.in.end(ctx, err) })
	})
}

func (d *driver) Cancel(t *rapid.T) {
	m := d.earlier(t)
	ctx := d.begin("cancel %q", m.text)
	d.background(ctx, func(p *process) error {
		_, err := p.host.Cancel(ctx, caller(), m.id)
		return err
	})
	pause(t)
}

func (d *driver) Refresh(t *rapid.T) {
	ctx, request := d.begin("refresh"), wire.RefreshRequest{Proof: d.proof(), OperationID: uuid.New()}
	d.background(ctx, func(p *process) error {
		_, err := p.host.Refresh(ctx, caller(), request)
		return err
	})
	pause(t)
}

func (d *driver) Suspend(t *rapid.T) {
	ctx, request := d.begin("suspend"), wire.SuspendRequest{Proof: d.proof(), ManifestID: uuid.New(), WorkspaceFlush: &wire.FlushRequest{}}
	d.background(ctx, func(p *process) error {
		receipt, err := p.host.Suspend(ctx, caller(), request)
		d.locked(func() {
			if err == nil && !p.in.dead {
				d.saved = &receipt
				d.require(p.in.sends == 0 && p.in.unpaid() == 0, "suspend evidence was given with work open")
				d.require(receipt.CacheAcknowledgment.Position == int64(len(d.journal)), "the journal went on after the suspension's cache")
			}
		})
		return err
	})
	pause(t)
}

// Replace starts a new host, which resumes if the last one suspended.
func (d *driver) Replace(t *rapid.T) {
	how := rapid.SampledFrom([]string{"crash", "terminate"}).Draw(t, "how")
	d.version = rapid.SampledFrom([]string{d.version, d.version, "2", "3"}).Draw(t, "version")
	d.locked(func() {
		d.tell("> %s; next runtime version %s", how, d.version)
		d.in.dead = how == "crash"
	})
	d.stop()
	if rapid.IntRange(0, 3).Draw(t, "tamper") == 0 {
		d.locked(func() {
			d.tell("> change the workspace")
			d.tree = wire.HashText(string(d.tree))
		})
	}
	_ = d.boot() // The story has the outcome; a failed bootstrap is part of the history.
}

func (d *driver) Revoke(t *rapid.T) {
	authority := rapid.SampledFrom(authorities).Draw(t, "authority")
	changed := authority == registration && rapid.Bool().Draw(t, "changed")
	if rapid.Bool().Draw(t, "busy") {
		d.Send(t)
	}
	d.locked(func() {
		d.tell("> revoke %s (by changing it: %t)", authority, changed)
		d.in.changed = changed
		if d.in.revoked[authority] = true; d.in.revokedAt.IsZero() {
			d.in.revokedAt = time.Now()
		}
	})
	time.Sleep(rapid.SampledFrom([]time.Duration{0, time.Second, 15 * time.Second}).Draw(t, "then"))
	if rapid.Bool().Draw(t, "replace") {
		d.Replace(t)
	}
}

func (d *driver) Outage(t *rapid.T) {
	owner := rapid.SampledFrom([]string{orchestrator, environment, identity, events}).Draw(t, "owner")
	length := rapid.SampledFrom([]time.Duration{30 * time.Millisecond, 3 * time.Second, 90 * time.Second}).Draw(t, "length")
	d.locked(func() {
		d.tell("> outage %s %s", owner, length)
		d.downUntil[owner] = time.Now().Add(length)
	})
	pause(t)
}

func (d *driver) LoseReply(t *rapid.T) {
	n := rapid.IntRange(1, 10).Draw(t, "calls")
	d.locked(func() {
		d.tell("> lose the reply of call %d from now", n)
		d.loseIn = n
	})
}

func (d *driver) KillRuntime(t *rapid.T) {
	d.locked(func() {
		d.tell("> kill the runtime")
		if d.in.session != nil {
			d.in.session.die()
		}
	})
	pause(t)
}

// Wait lasts long enough, at its longest, for the bearer and the grant to expire.
func (d *driver) Wait(t *rapid.T) {
	length := rapid.SampledFrom([]time.Duration{time.Second, 15 * time.Second, 100 * time.Second, bearerLife}).Draw(t, "length")
	d.locked(func() { d.tell("> wait %s", length) })
	time.Sleep(length)
}
