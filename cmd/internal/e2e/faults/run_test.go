//go:build postgres

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/fleet/fleettest"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/postgres/pgtest"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
)

var (
	seed         = flag.Uint64("seed", 1, "fixes what each message does and the order of the faults, but not their timing")
	userCount    = flag.Int("users", 4, "who talk at once; at least 2")
	messageCount = flag.Int("messages", 120, "in all")
	rounds       = flag.Int("rounds", 1, "how often each kind of fault strikes")
)

// run is a fleet, its users, and all that they and the model have seen.
type run struct {
	*testing.T
	fleet    fleettest.Fleet
	database *pgtest.Server
	replicas [2]atomic.Pointer[fleettest.Replica]
	users    []*user

	mu sync.Mutex
	// messages are by their marks. mu guards their fields too, and those of their sessions.
	messages map[string]*message
	tally    map[string]int
	broken   map[promise][]string
}

func TestFaults(t *testing.T) {
	r := begin(t)
	r.play(rand.New(rand.NewPCG(*seed, 0))) //nolint:gosec // A seed must give the same run.
	r.awaitSleep()
	r.inspect()
	t.Logf("seed %d, %d users, %d messages: %v", *seed, *userCount, *messageCount, r.tally)
	if answered := r.tally["answered"]; answered < *messageCount/2 || r.tally["hosts killed"] == 0 {
		t.Errorf("%d messages were answered and %d hosts killed, which shows too little", answered, r.tally["hosts killed"])
	}
	for promise, cases := range r.verdict() {
		t.Errorf("%q is broken %d times:\n%s", promise, len(cases), strings.Join(cases[:min(len(cases), 10)], "\n"))
	}
	if !t.Failed() {
		r.sabotage()
	}
}

func begin(t *testing.T) *run {
	// Orphans then stay below this process, where they can be told from everybody else's.
	must.OK(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	r := &run{T: t, messages: map[string]*message{}, tally: map[string]int{}, broken: map[promise][]string{}}
	r.database = must.Value(pgtest.Start(t.Context()))(t)
	t.Cleanup(func() { must.OK(t, r.database.Close()) })
	model := must.Value(scripted.Start(scripted.Options{Script: r.answer}))(t)
	t.Cleanup(model.Close)
	r.fleet = fleettest.Fleet{
		Agentfleet: must.Value(harness.Agentfleet())(t), Agenthost: must.Value(harness.Agenthost())(t),
		Dir: t.TempDir(), Database: r.database.URL("postgres"), Log: must.Value(os.Create(filepath.Join(t.ArtifactDir(), "replicas.log")))(t),
		Flags: []string{"--idle", "2s", "--drain", "1s", "--user-rate", "1000000", "--model-url", model.BaseURL(), "--model", scripted.Name},
	}
	for i := range r.replicas {
		r.replicas[i].Store(must.Value(r.fleet.Start(t.Context()))(t))
		t.Cleanup(func() { r.replicas[i].Load().End(syscall.SIGTERM) })
	}
	for i := range *userCount {
		r.users = append(r.users, &user{run: r, token: must.Value(r.fleet.Token(fmt.Sprint("user-", i)))(t)})
	}
	return r
}

// play hands each message to the first user who is free, so that all are busy when a fault strikes. Faults do not overlap.
func (r *run) play(random *rand.Rand) {
	var schedule []fault
	for range *rounds {
		for _, i := range random.Perm(len(faults)) {
			schedule = append(schedule, faults[i])
		}
	}
	var talking, healing sync.WaitGroup
	messages, gap := make(chan *message), *messageCount/(len(schedule)+1)
	for _, u := range r.users {
		talking.Go(func() {
			for m := range messages {
				u.act(m)
			}
		})
	}
	for i := range *messageCount {
		if i > 0 && i%gap == 0 && len(schedule) > 0 {
			f, dice := schedule[0], random.IntN(1<<16)
			schedule = schedule[1:]
			healing.Wait()
			r.Logf("%s, at message %d: %s", time.Now().Format(time.TimeOnly), i, f.name)
			healing.Go(func() {
				if err := f.strike(r, dice); err != nil {
					r.Errorf("%s: %v", f.name, err)
				}
			})
		}
		messages <- plan(i, random)
	}
	close(messages)
	healing.Wait()
	talking.Wait()
}

func (r *run) count(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally[what]++
}
