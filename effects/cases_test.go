package effects_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects"
	"github.com/agenthost/agenthost/effects/conversation/cache"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// play runs one written history on a ready host, under the oracle of the properties.
func play(t *testing.T, history func(*testing.T, *driver)) {
	synctest.Test(t, func(t *testing.T) {
		d := &driver{world: newWorld(), workflow: true, version: "1"}
		defer d.stop()
		if err := d.boot(); err != nil {
			t.Fatal(err)
		}
		history(t, d)
		if verdict := d.verdict(); verdict != "" {
			t.Fatal(verdict)
		}
	})
}

func (d *driver) ask(m message, from port.Caller) error {
	return <-d.send(m, from, wire.DeliveryEnqueue)
}

func (d *driver) answers(t *testing.T, text string) message {
	t.Helper()
	m := message{uuid.New(), text}
	if err := d.ask(m, caller()); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return m
}

func refused(t *testing.T, err error, code wire.Code, sent wire.Sent) {
	t.Helper()
	if refusal := wire.AsError(err); refusal == nil || refusal.Code != code || refusal.Sent != sent {
		t.Fatalf("got %#v, want %s with sent=%s", refusal, code, sent)
	}
}

// To a host that was frozen, its owners' replies seem to have taken that long.
func TestAPassingCheckThatStalledIsMadeAgain(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		d.locked(func() { d.in.delay = func(call) time.Duration { return 2 * time.Second } })
		time.AfterFunc(time.Second, func() { d.locked(func() { d.in.revoked[lease] = true }) })
		if _, err := d.host.Readiness(d.begin("readiness"), caller()); wire.CodeOf(err) != errDenied.Code {
			t.Fatalf("the lease ended while the replies were on their way, and the caller got %v", err)
		}
	})
}

func TestOwnersThatAreAlwaysSlowStillGetATurnDone(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		d.locked(func() { d.in.delay = func(call) time.Duration { return 1100 * time.Millisecond } })
		d.answers(t, "patient")
	})
}

func TestALogThatOutgrowsTheCacheCostsNoTurn(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		recovered := func(want wire.RecoveryMode) {
			t.Helper()
			if state, err := d.host.Snapshot(t.Context()); err != nil || state.RecoveryMode != want {
				t.Fatalf("recovered by %q (%v), want %s", state.RecoveryMode, err, want)
			}
		}
		d.answers(t, "first")
		d.locked(func() { d.in.session.flood = make([]byte, cache.MaxLogBytes) })
		d.answers(t, "the last straw")
		d.answers(t, "next")
		recovered(wire.RecoveryJournalRebuild)

		d.stop()
		if err := d.boot(); err != nil {
			t.Fatal(err)
		}
		recovered(wire.RecoveryNativeCache)
	})
}

func TestAStrangerLearnsNeitherATurnsErrorNorWhetherItsTextWasGuessed(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		m, other := message{uuid.New(), "slow"}, caller()
		guess := message{m.id, "a guess"}
		other.Bearer = stranger
		turn := d.send(m, caller(), wire.DeliveryEnqueue)
		time.Sleep(time.Second)
		refused(t, d.ask(guess, other), errDenied.Code, wire.SentUnknown)
		d.locked(d.in.session.die)
		refused(t, <-turn, wire.CodeNativeUnavailable, wire.SentYes)

		refused(t, d.ask(m, other), errDenied.Code, wire.SentYes)
		refused(t, d.ask(guess, other), errDenied.Code, wire.SentYes)
		refused(t, d.ask(m, caller()), wire.CodeNativeUnavailable, wire.SentYes)
		refused(t, d.ask(guess, caller()), wire.CodeA2AMessageConflict, wire.SentNo)
	})
}

// The server takes an error that is silent about the send for a "no".
func TestAHostThatCannotLookAMessageUpDoesNotDenyItsSend(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		m := d.answers(t, "hello")
		d.stop()
		refused(t, d.ask(m, caller()), wire.CodeShuttingDown, wire.SentUnknown)

		_, err := effects.New(effects.Options{}).Submit(t.Context(), caller(), effects.Message{ID: m.id, Text: m.text})
		refused(t, err, wire.CodeHostNotReady, wire.SentUnknown)
	})
}
