//go:build postgres

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/fleet/fleettest"
	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

// patience is how long a user repeats a request before the fleet has failed to heal.
const patience = 2 * time.Minute

type user struct {
	*run
	token wire.Secret
	// sessions has the one in use last.
	sessions []*session
}

type session struct {
	owner     *user
	id        wire.UUID
	contextID string
	answered  []*message
	deleted   bool
}

type message struct {
	id protocol.TaskID
	// mark is in its text, its answer, its command and what that writes.
	mark    string
	replica int
	// thought is how long the model takes.
	thought                                      time.Duration
	begins, returns, tool, twice, pries, deletes bool

	session *session
	sends   int
}

func plan(number int, random *rand.Rand) *message {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	return &message{
		id: protocol.TaskID(uuid.NewString()), mark: fmt.Sprintf("mark%06d", number), replica: random.IntN(2), thought: time.Duration(random.IntN(150)) * time.Millisecond,
		begins: oneIn(20), returns: oneIn(12), tool: oneIn(4), twice: oneIn(5), pries: oneIn(5), deletes: oneIn(25),
	}
}

func (m *message) answer() string { return "The answer to " + m.mark }

func (u *user) act(m *message) {
	if m.begins || len(u.sessions) == 0 {
		u.sessions = append(u.sessions, &session{owner: u})
	} else if m.returns {
		u.sessions = append(u.sessions[1:], u.sessions[0])
	}
	s := u.sessions[len(u.sessions)-1]
	u.mu.Lock()
	m.session, u.messages[m.mark] = s, m
	u.mu.Unlock()

	var first, second protocol.Task
	var copies sync.WaitGroup
	if m.twice {
		copies.Go(func() { second = u.send(m, m.id, m.replica+1) })
	}
	first = u.send(m, m.id, m.replica)
	copies.Wait()
	u.require(sentOnce, !m.twice || first.ContextID == second.ContextID, "the copies of %s are in two sessions", m.mark)
	if fleettest.Answer(second) != "" {
		first = second
	}
	if u.note(m, first); s.id == uuid.Nil {
		s.id = u.lookUp(s.contextID)
	}

	if s.contextID != "" && m.pries {
		u.users[(slices.Index(u.users, u)+1)%len(u.users)].pry(m)
	}
	if s.contextID != "" && m.deletes {
		u.remove(s, m.replica)
	}
	if s.contextID == "" || s.deleted {
		u.sessions = u.sessions[:len(u.sessions)-1]
	}
}

// send repeats a message until its task has ended.
func (u *user) send(m *message, id protocol.TaskID, replica int) (task protocol.Task) {
	err := u.insist(replica, func(ctx context.Context, c fleettest.Caller) (err error) {
		task, err = c.Send(ctx, string(id), m.session.contextID, "This is "+m.mark)
		if refusal, ok := errors.AsType[*fleettest.Refusal](err); ok && refusal.Code == wire.CodeTurnInterrupted {
			task, err = c.Task(ctx, id)
		}
		return err
	})
	u.require(heals, err == nil && task.Status.State.Terminal(), "%s came to %q, %v", m.mark, task.Status.State, err)
	return task
}

func (u *user) note(m *message, task protocol.Task) {
	answer, outcome := fleettest.Answer(task), "answered"
	u.require(private, answer == "" || answer == m.answer(), "%s got the answer %q", m.mark, answer)
	if answer == "" {
		note, _ := a2a.NoteOf(&task)
		if outcome = "failed"; note.Error != nil {
			outcome = string(note.Error.Code)
		}
	}
	u.count(outcome)
	u.mu.Lock()
	defer u.mu.Unlock()
	if task.ContextID != "" {
		m.session.contextID = task.ContextID
	}
	if answer != "" {
		m.session.answered = append(m.session.answered, m)
	}
}

func (u *user) lookUp(contextID string) wire.UUID {
	var page api.SessionPage
	list, err := u.call(0, http.MethodGet, api.PathSessions+"?limit=1")
	if err = errors.Join(err, json.Unmarshal(list, &page)); err != nil || len(page.Sessions) == 0 || page.Sessions[0].ContextID != contextID {
		u.require(kept, false, "the newest session is not %s: %s, %v", contextID, list, err)
		return uuid.Nil
	}
	return page.Sessions[0].ID
}

// pry tries every way to a message that is not the user's.
func (u *user) pry(m *message) {
	s := m.session
	for _, path := range []string{
		api.SessionPath(s.id), api.SessionPath(s.id) + api.Audit, a2a.PathREST + "/tasks/" + string(m.id),
	} {
		_, err := u.call(m.replica, http.MethodGet, path)
		u.require(private, status(err) == http.StatusNotFound, "a stranger's GET %s gave %v", path, err)
	}
	list, err := u.call(m.replica, http.MethodGet, api.PathSessions)
	u.require(private, err == nil && !strings.Contains(string(list), s.id.String()), "a stranger's list has %s: %v", s.id, err)
	err = u.insist(m.replica, func(ctx context.Context, c fleettest.Caller) error {
		_, err := c.Send(ctx, uuid.NewString(), s.contextID, "Let me in.")
		return err
	})
	u.require(private, status(err) == http.StatusBadRequest, "a stranger's message to %s gave %v", s.id, err)
}

func (u *user) remove(s *session, replica int) {
	_, err := u.call(replica, http.MethodPost, api.SessionPath(s.id)+api.Delete)
	// A repeat finds no session, if the first request was cut after it had begun the deletion.
	u.require(heals, err == nil || status(err) == http.StatusNotFound, "deleting %s gave %v", s.id, err)
	u.count("sessions deleted")
	s.deleted = true
}

func (u *user) call(replica int, method, path string) (body []byte, _ error) {
	err := u.insist(replica, func(ctx context.Context, c fleettest.Caller) (err error) {
		body, err = c.Call(ctx, method, path, nil)
		return err
	})
	return body, err
}

// insist goes to the other replica after a 503, or no response, as a load balancer's client would.
func (u *user) insist(replica int, request func(context.Context, fleettest.Caller) error) error {
	ctx, cancel := context.WithTimeout(u.Context(), patience)
	defer cancel()
	for ; ; replica++ {
		err := request(ctx, u.replicas[replica%2].Load().As(u.token))
		if code := status(err); code != 0 && code != http.StatusServiceUnavailable || await.For(ctx, 100*time.Millisecond) != nil {
			return err
		}
		u.count("repeats")
	}
}

// status is 0 if there was no response.
func status(err error) int {
	if refusal, ok := errors.AsType[*fleettest.Refusal](err); ok {
		return refusal.Status
	} else if err != nil {
		return 0
	}
	return http.StatusOK
}
