//go:build postgres

package faults

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/fleet/fleettest"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/postgres/pgtest"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
)

type promise string

const (
	sentOnce promise = "no message is sent to the model twice"
	kept     promise = "no answered turn is lost"
	private  promise = "nobody sees another's session"
	tidy     promise = "nothing is left running"
	erased   promise = "a deleted session leaves its ledger, and no content"
	heals    promise = "an outage gives 503, and every request comes to an end"
	discreet promise = "the database's password is in no log"
)

func (r *run) require(p promise, holds bool, format string, args ...any) {
	if !holds {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.broken[p] = append(r.broken[p], time.Now().Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
	}
}

// verdict returns what was broken since the last one.
func (r *run) verdict() map[promise][]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer clear(r.broken)
	return maps.Clone(r.broken)
}

var marks = regexp.MustCompile(`mark\d{6}`)

// answer is the model, which sees whether it was asked before, and whether it is shown all of one conversation and no other.
func (r *run) answer(request *scripted.Request) scripted.Reply {
	asked, shown := marks.FindAllString(request.Prompt, -1), marks.FindAllString(string(request.Body), -1)
	if len(asked) == 0 {
		r.require(private, false, "the model was asked %q", request.Prompt)
		return scripted.Say("Who are you?")
	}
	r.mu.Lock()
	m := r.messages[asked[len(asked)-1]]
	if request.Step == 0 {
		m.sends++
	}
	sends := m.sends
	lost := slices.ContainsFunc(m.session.answered, func(earlier *message) bool { return !strings.Contains(string(request.Body), earlier.answer()) })
	foreign := slices.ContainsFunc(shown, func(mark string) bool { return r.messages[mark].session != m.session })
	r.mu.Unlock()
	r.require(sentOnce, sends == 1, "%s was sent %d times", m.mark, sends)
	r.require(kept, !lost, "with %s, the model was not shown an earlier answer", m.mark)
	r.require(private, !foreign, "with %s, the model was shown another session's message", m.mark)

	time.Sleep(m.thought)
	if m.tool && request.Step == 0 {
		return scripted.Bash("echo " + m.mark + " >> trail; setsid sleep 600 >/dev/null 2>&1 & sleep 0.1")
	}
	return scripted.Say(m.answer())
}

func (r *run) records(condition string) (n int) {
	must.OK(r, pgtest.Exec(r.Context(), r.fleet.Database, "SELECT count(*) FROM agenthost_records WHERE "+condition, &n))
	return n
}

// leftovers describes all that is there beside the database and two replicas at rest.
func (r *run) leftovers() (found []string) {
	family := must.Value(fleettest.Processes())(r)
	delete(family, r.database.PID())
	for _, p := range family.Below(os.Getpid()) {
		if !slices.Contains([]int{r.database.PID(), r.replicas[0].Load().Pid, r.replicas[1].Load().Pid}, p.PID) {
			found = append(found, fmt.Sprintf("process %d (%s)", p.PID, p.Comm))
		}
	}
	if claims, beats := r.records("kind = 'keeping'"), r.records("kind = 'heartbeat'"); claims > 0 || beats != len(r.replicas) {
		found = append(found, fmt.Sprintf("%d claims and %d heartbeats", claims, beats))
	}
	return append(found, must.Value(filepath.Glob(filepath.Join(r.fleet.Dir, "sessions", "*", "hosts", "*")))(r)...)
}

func (r *run) awaitSleep() {
	for end := time.Now().Add(must.Patience); len(r.leftovers()) > 0 && time.Now().Before(end); {
		time.Sleep(100 * time.Millisecond)
	}
}

// inspect holds what the fleet has at rest against what its users were told.
func (r *run) inspect() {
	left := r.leftovers()
	r.require(tidy, len(left) == 0, "%v", left)
	log := must.Value(os.ReadFile(r.fleet.Log.Name()))(r)
	r.require(discreet, !strings.Contains(string(log), r.database.Password), "it is in %s", r.fleet.Log.Name())
	sessions := map[*session]bool{}
	for _, m := range r.messages {
		sessions[m.session] = m.session.contextID != ""
	}
	for s, began := range sessions {
		if began && s.deleted {
			r.inspectDeleted(s)
		} else if began {
			r.inspectKept(s)
		}
	}
	known := len(slices.DeleteFunc(slices.Collect(maps.Values(sessions)), func(began bool) bool { return !began }))
	r.require(sentOnce, r.records("kind = 'session'") == known, "the users know of %d sessions, and there are others", known)
}

func (r *run) volume(s *session) string {
	return filepath.Join(r.fleet.Dir, "sessions", s.id.String())
}

func (r *run) inspectKept(s *session) {
	trail, _ := os.ReadFile(filepath.Join(r.volume(s), "workspace", "trail")) // No tool may have run.
	for _, mark := range marks.FindAllString(string(trail), -1) {
		r.require(sentOnce, strings.Count(string(trail), mark) == 1, "the command of %s ran twice", mark)
		r.require(private, r.messages[mark].session == s, "the command of %s ran in another session", mark)
	}
	for _, m := range s.answered {
		var answer string
		err := s.owner.insist(m.replica, func(ctx context.Context, c fleettest.Caller) error {
			task, err := c.Task(ctx, m.id)
			answer = fleettest.Answer(task)
			return err
		})
		r.require(kept, answer == m.answer(), "%s now has the answer %q, %v", m.mark, answer, err)
		r.require(kept, !m.tool || strings.Contains(string(trail), m.mark), "what the command of %s wrote is gone", m.mark)
	}
	r.require(kept, r.paid(s), "%s has fewer receipts than answers", s.id)
}

func (r *run) paid(s *session) bool {
	return r.records(fmt.Sprintf("partition = '%s' AND kind = 'usage'", s.id)) >= len(s.answered)
}

func (r *run) inspectDeleted(s *session) {
	var own []string
	for mark, m := range r.messages {
		if m.session == s {
			own = append(own, mark)
		}
	}
	_, err := os.Stat(r.volume(s))
	r.require(erased, os.IsNotExist(err), "%s still has its folder", s.id)
	r.require(erased, r.records("encode(record, 'escape') ~ '"+strings.Join(own, "|")+"'") == 0, "the database has a text of %s", s.id)
	r.require(erased, r.paid(s), "%s has fewer receipts than answers", s.id)
}

// sabotage breaks promises behind the fleet's back, to show that the run would notice.
func (r *run) sabotage() {
	var m *message
	for _, mark := range slices.Sorted(maps.Keys(r.messages)) {
		if s := r.messages[mark].session; !s.deleted && len(s.answered) > 0 {
			m = s.answered[0]
		}
	}
	owner, stray := m.session.owner, exec.Command("sleep", "600")
	must.OK(r, stray.Start())
	defer func() { _, _ = stray.Process.Kill(), stray.Wait() }()
	noticed := func(promises ...promise) {
		broken := r.verdict()
		for _, p := range promises {
			must.Equal(r, fmt.Sprintf("whether a breach of %q is noticed", p), len(broken[p]) > 0, true)
		}
	}

	must.OK(r, pgtest.Exec(r.Context(), r.fleet.Database, fmt.Sprintf(
		"UPDATE agenthost_records SET record = 'Another answer' WHERE kind = 'material' AND record = '%s'", m.answer())))
	must.Value(fmt.Fprintln(r.fleet.Log, r.fleet.Database))(r)
	r.inspect()
	noticed(kept, tidy, discreet)

	r.inspectDeleted(m.session)
	noticed(erased)

	must.OK(r, pgtest.Exec(r.Context(), r.fleet.Database, fmt.Sprintf(
		"UPDATE agenthost_records SET record = '%s' WHERE kind = 'material' AND record = 'Another answer'", m.answer())))
	owner.send(m, "00000000-0000-4000-8000-000000000001", 0)
	noticed(sentOnce)

	owner.pry(m) // As a stranger would whom the door took for the owner.
	noticed(private)
}
