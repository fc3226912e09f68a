//go:build postgres

package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/postgres/pgtest"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/storetest"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// start runs a server whose defaults are the worst for the store.
func start(t *testing.T) *pgtest.Server {
	t.Parallel()
	server := must.Value(pgtest.Start(t.Context(), "synchronous_commit=off", "wal_writer_delay=10s", "default_transaction_isolation=serializable"))(t)
	t.Cleanup(func() { must.OK(t, server.Close()) })
	return server
}

func connect(t *testing.T, url string, patience time.Duration) *Store {
	s := must.Value(open(t.Context(), url, patience))(t)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	return s
}

func put(s *Store, partition uuid.UUID) error {
	return s.Update(context.Background(), partition, func(tx store.Tx) error { return tx.Put("things", uuid.New(), []byte("x")) })
}

func count(s *Store, partition uuid.UUID) (n int64, _ error) {
	err := s.View(context.Background(), partition, func(tx store.Tx) (err error) {
		n, err = tx.Last("things")
		return err
	})
	return n, err
}

// hold begins an update, and stays inside it until the function that it returns is called.
func hold(t *testing.T, s *Store, partition uuid.UUID) (finish func() error) {
	inside, release, result := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		result <- s.Update(t.Context(), partition, func(tx store.Tx) error {
			err := tx.Put("things", uuid.New(), []byte("held"))
			_, readErr := tx.Last("things")
			close(inside)
			<-release
			return errors.Join(err, readErr)
		})
	}()
	must.Receive(t, "the update's start", inside)
	return func() error {
		close(release)
		return <-result
	}
}

func TestConformance(t *testing.T) {
	server := start(t)
	storetest.Run(t, func(t *testing.T) func() (store.Store, error) {
		url := must.Value(server.Create(t.Context()))(t)
		return func() (store.Store, error) { return Open(t.Context(), url) }
	})
}

func TestAnOutageLosesNoCommitAndHeals(t *testing.T) {
	server := start(t)
	s, id := connect(t, server.URL("postgres"), 2*time.Second), uuid.New()
	for i, outage := range []struct{ begin, end func() error }{
		{server.Crash, func() error { return server.Restart(t.Context()) }},
		{func() error { return server.Signal(syscall.SIGSTOP) }, func() error { return server.Signal(syscall.SIGCONT) }},
	} {
		must.Eventually(t, "a write", func() bool { return put(s, id) == nil })
		must.OK(t, outage.begin())
		_, readErr := count(s, id)
		for _, err := range []error{readErr, put(s, id)} {
			if err == nil || errors.Is(err, store.ErrDamaged) || strings.Contains(err.Error(), server.Password) {
				t.Errorf("in outage %d: %v", i, err)
			}
		}
		must.OK(t, outage.end())
		must.Equal(t, "the records", must.Value(count(s, id))(t), int64(i+1))
	}
}

func TestWaiting(t *testing.T) {
	url := start(t).URL("postgres")
	patient := connect(t, url, time.Minute)
	t.Run("a busy partition holds up no other", func(t *testing.T) {
		busy, waiting := uuid.New(), sync.WaitGroup{}
		finish := hold(t, patient, busy)
		for range 3 * defaultConnections {
			waiting.Go(func() { must.Equal(t, "a later update", put(patient, busy), nil) })
		}
		must.Eventually(t, "all to wait", func() bool {
			patient.queues.mu.Lock()
			defer patient.queues.mu.Unlock()
			return patient.queues.of[busy].members > 3*defaultConnections
		})
		must.OK(t, errors.Join(put(patient, uuid.New()), finish()))
		waiting.Wait()
		must.Equal(t, "the queues that are left", len(patient.queues.of), 0)
	})
	t.Run("a replica that stops in an update loses it", func(t *testing.T) {
		id := uuid.New()
		thaw := hold(t, connect(t, url, 2*time.Second), id)
		must.OK(t, put(patient, id))
		must.Equal(t, "whether its commit failed", thaw() != nil, true)
		must.Equal(t, "the records", must.Value(count(patient, id))(t), 1)
	})
}

func TestFormats(t *testing.T) {
	server := start(t)
	url, id := server.URL("postgres"), uuid.New()
	config := must.Value(configure(url, defaultPatience))(t).ConnConfig
	together := func(steps []string) {
		var replicas sync.WaitGroup
		for range 4 {
			replicas.Go(func() { must.Equal(t, "a migration's error", migrate(t.Context(), config, steps), nil) })
		}
		replicas.Wait()
	}
	together(migrations)
	s := connect(t, url, defaultPatience)
	must.OK(t, put(s, id))

	broken := slices.Concat(migrations, []string{"DELETE FROM agenthost_records;", "SELECT 1/0;"})
	must.Equal(t, "whether a broken migration fails", migrate(t.Context(), config, broken) != nil, true)
	must.OK(t, put(s, id))

	together(slices.Concat(migrations, []string{"ALTER TABLE agenthost_records ADD later int;"}))
	_, err := Open(t.Context(), url)
	must.Equal(t, "whether a start is refused", errors.Is(err, store.ErrNewerFormat), true)
	must.Equal(t, "whether a running replica is", errors.Is(put(s, id), store.ErrNewerFormat), true)
	must.Equal(t, "the records", must.Value(count(s, id))(t), 2)

	_, err = Open(t.Context(), strings.Replace(url, server.Password, "a-wrong-one", 1))
	must.Contain(t, err.Error(), "password authentication failed")
	must.Equal(t, "whether the password is shown", strings.Contains(err.Error(), "a-wrong-one"), false)
}

func TestFormat1GetsAnIndexOfItsPrompts(t *testing.T) {
	url := start(t).URL("postgres")
	storetest.IndexesPrompts(t, connect(t, url, defaultPatience), func() {
		must.OK(t, pgtest.Exec(t.Context(), url, "UPDATE agenthost_format SET version = 1"))
		connect(t, url, defaultPatience)
	})
}

// trips counts batches, and the statements that are sent alone.
type trips struct{ n int }

func (c *trips) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.n++
	return ctx
}

func (c *trips) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	c.n++
	return ctx
}
func (*trips) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*trips) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*trips) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}

func TestOnlyNewReadsAndTheCommitCostARoundTrip(t *testing.T) {
	s, counted := connect(t, start(t).URL("postgres"), defaultPatience), &trips{}
	config := s.writers.Config()
	config.ConnConfig.Tracer = counted
	s.writers.Close()
	s.writers = must.Value(pgxpool.NewWithConfig(t.Context(), config))(t)
	must.OK(t, s.Update(t.Context(), uuid.New(), func(tx store.Tx) error {
		for range 10 {
			must.Value(tx.Get("things", uuid.Nil))(t)
			must.OK(t, must.Value(tx.Join(uuid.New()))(t).Put("things", uuid.New(), []byte("x")))
		}
		return nil
	}))
	must.Equal(t, "the round trips", counted.n, 2)
}
