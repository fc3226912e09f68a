package effects_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects"
	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func (d *driver) goesDown(owner string, length time.Duration) {
	d.locked(func() { d.downUntil[owner] = time.Now().Add(length) })
}

// failsAfter takes an owner down for longer than any edge waits, once a condition holds.
func (d *driver) failsAfter(owner string, happened func() bool) {
	d.locked(func() {
		d.in.delay = func(call) time.Duration {
			if happened() {
				d.downUntil[owner], d.in.delay = time.Now().Add(70*time.Second), nil
			}
			return 0
		}
	})
}

func (d *driver) submit(t *testing.T, m message) tasks.Task {
	t.Helper()
	ctx := context.WithValue(d.begin("submit %q", m.text), messageKey{}, m.id)
	return must.Value(d.host.Submit(ctx, caller(), effects.Message{ID: m.id, Text: m.text, Mode: wire.DeliveryEnqueue}))(t).WithFeed()
}

func TestAnAnswerThatWasWithheldByAnOutageGoesToTheRetry(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		m := message{uuid.New(), "paid for"}
		d.failsAfter(environment, func() bool { return d.in.isDurable(m.id) })
		_, err := d.submit(t, m).Feed.Await(t.Context())
		refused(t, err, errDown.Code, wire.SentYes)

		time.Sleep(time.Minute)
		must.OK(t, d.ask(m, caller()))
		task := must.Value(d.host.Task(d.begin("get"), caller(), m.id))(t)
		must.Equal(t, "the state", task.State, tasks.Completed)
		must.Equal(t, "the answer", task.Answer, "re: paid for")
	})
}

func TestATurnThatTheOwnersCompletedUnheardGoesToTheRetry(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		m := message{uuid.New(), "paid for"}
		d.locked(func() {
			d.in.delay = func(c call) time.Duration {
				// The accounting is the first call to Orchestrator after the answer is stored.
				if _, stored := d.materials[wire.AnswerEventID(d.in.registration.Binding.ContextID(), m.id, 0)]; stored && c.owner == orchestrator && c.work == "main" {
					d.loseIn, d.in.delay = 1, nil
					time.AfterFunc(time.Millisecond/2, func() { d.goesDown(orchestrator, 70*time.Second) })
				}
				return 0
			}
		})
		_, err := d.submit(t, m).Feed.Await(t.Context())
		refused(t, err, errDown.Code, wire.SentYes)
		time.Sleep(time.Minute)
		must.OK(t, d.ask(m, caller()))
	})
}

func TestATurnWhoseAnswerWasNotStoredKeepsItsError(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		m := message{uuid.New(), "lost"}
		d.failsAfter(events, func() bool { return len(d.acked) > 0 })
		d.locked(func() {
			afterUsage := d.in.delay
			d.in.delay = func(c call) time.Duration { return afterUsage(c) + pick(c.work == "main", 50*time.Millisecond, 0) }
		})
		refused(t, d.ask(m, caller()), errDown.Code, wire.SentYes)
		time.Sleep(time.Minute)
		began := time.Now() // The clock is fake.
		refused(t, d.ask(m, caller()), errDown.Code, wire.SentYes)
		must.Equal(t, "whether the old outage was waited out again", time.Since(began) > 5*time.Second, false)
	})
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func TestASuspendCanBeRepeatedAfterARefreshDuringItsDrain(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		d.send(message{uuid.New(), "slow"}, caller(), wire.DeliveryEnqueue)
		time.Sleep(time.Second)
		request := wire.SuspendRequest{Proof: d.proof(), ManifestID: uuid.New(), WorkspaceFlush: &wire.FlushRequest{}}
		refresh, ctx := wire.RefreshRequest{Proof: d.proof(), OperationID: uuid.New()}, d.begin("refresh")
		time.AfterFunc(time.Second, func() { _, _ = d.host.Refresh(ctx, caller(), refresh) }) // The new revision below shows that it worked.
		first := must.Value(d.host.Suspend(d.begin("suspend"), caller(), request))(t)

		request.Proof = d.proof()
		must.Equal(t, "the revision", request.Proof.SourceGrantRevision, 2)
		again := must.Value(d.host.Suspend(d.begin("suspend again"), caller(), request))(t)
		must.Equal(t, "the cache", again.CacheAcknowledgment.EventID, first.CacheAcknowledgment.EventID)
	})
}

func TestRetriesLockNothingOut(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		m := message{uuid.New(), "slow"}
		turn := d.send(m, caller(), wire.DeliveryEnqueue)
		time.Sleep(time.Second)
		request := wire.NewSendRequest(d.proof(), m.id, m.text, wire.DeliveryEnqueue)
		retry := func(patience time.Duration) error {
			ctx, cancel := context.WithTimeout(d.begin("retry"), patience)
			defer cancel()
			_, err := d.host.Send(ctx, caller(), request)
			return err
		}
		// Those who hang up leave nothing behind.
		for range smallLimits().Requests + 1 {
			must.Equal(t, "whether the retry timed out", errors.Is(retry(time.Microsecond), context.DeadlineExceeded), true)
		}
		// Those who wait fill only the room for messages.
		for range smallLimits().Requests {
			d.send(m, caller(), wire.DeliveryEnqueue)
		}
		synctest.Wait()
		must.Equal(t, "the refusal", wire.CodeOf(retry(time.Hour)), wire.CodeA2APendingCapacityExceeded)
		must.OK(t, d.host.Healthy(d.begin("health")))
		must.Value(d.host.Refresh(d.begin("refresh"), caller(), wire.RefreshRequest{Proof: d.proof(), OperationID: uuid.New()}))(t)
		must.Value(d.host.Cancel(d.begin("cancel"), caller(), m.id))(t)
		refused(t, <-turn, wire.CodeTurnCanceled, wire.SentYes)
	})
}

func TestATaskThatFailedInTheQueueStaysFailed(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		d.send(message{uuid.New(), "slow"}, caller(), wire.DeliveryEnqueue)
		time.Sleep(time.Second)
		m := message{uuid.New(), "queued"}
		task := d.submit(t, m)
		d.goesDown(orchestrator, 100*time.Second)
		must.Equal(t, "the state", must.Value(task.Feed.Await(t.Context()))(t).State, tasks.Failed)

		time.Sleep(2 * time.Minute)
		must.Equal(t, "the repeat's state", d.submit(t, m).State, tasks.Failed)
		time.Sleep(time.Minute)
		d.locked(func() { d.require(!d.sent[m.id.String()], "the failed task ran") })
	})
}

func TestATurnThatMayBeSentAgainIsNeverShownAsFailed(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		d.send(message{uuid.New(), "slow"}, caller(), wire.DeliveryEnqueue)
		time.Sleep(time.Second)
		m := message{uuid.New(), "queued"}
		d.send(m, caller(), wire.DeliveryEnqueue)
		time.Sleep(time.Second)
		task := d.submit(t, m)
		d.goesDown(orchestrator, 100*time.Second)
		_, err := task.Feed.Await(t.Context())
		refused(t, err, wire.CodeUsagePersistenceFailed, wire.SentNo)

		time.Sleep(2 * time.Minute)
		must.OK(t, d.ask(m, caller()))
	})
}

func TestATurnThatFailedDoesNotCostACrashedHostItsCache(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		m := message{uuid.New(), "slow"}
		d.send(m, caller(), wire.DeliveryEnqueue)
		time.Sleep(time.Second)
		must.Value(d.host.Cancel(d.begin("cancel"), caller(), m.id))(t)
		time.Sleep(time.Second)
		d.locked(func() { d.in.dead = true })
		d.stop()
		must.OK(t, d.boot())
		must.Equal(t, "the recovery", must.Value(d.host.Snapshot(t.Context()))(t).RecoveryMode, wire.RecoveryNativeCache)
	})
}

func TestACleanUpThatFailsIsLogged(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		d.goesDown(identity, time.Hour)
		d.stop()
		must.Contain(t, d.in.log.String(), `level=WARN msg="bootstrap went on without revoke grant" code=`+string(errDown.Code))
	})
}

func TestUsageIsRetriedALittlePastTheBearersEndAndThenTheGrantIsReleased(t *testing.T) {
	play(t, func(t *testing.T, d *driver) {
		turn := d.send(message{uuid.New(), "slow"}, caller(), wire.DeliveryEnqueue)
		time.Sleep(time.Second)
		d.goesDown(events, time.Hour)
		d.locked(func() { d.in.revoked[lease] = true })
		refused(t, <-turn, errDenied.Code, wire.SentYes)
		time.Sleep(bearerLife + 5*time.Minute)
		must.Equal(t, "the grant", d.grantState(), wire.GrantActive)

		time.Sleep(5 * time.Minute)
		must.Equal(t, "the grant", d.grantState(), wire.GrantRevoked)
		d.stop()
		must.Contain(t, d.in.log.String(), "usage is unsettled")
	})
}

func (d *driver) grantState() (state wire.GrantState) {
	d.locked(func() { state = d.in.grant.State })
	return state
}
