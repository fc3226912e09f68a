// Package progress runs a turn over A2A for a person: it shows what happens,
// asks for approvals, and passes on an interrupt.
package progress

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

var (
	// ErrBroken means that the connection ended before the turn did. Calling [Turn.Follow] again goes on.
	ErrBroken = errors.New("the connection to the host broke")
	// ErrAbandoned means that a second interrupt ended the wait for a canceled turn.
	ErrAbandoned = errors.New("left before the turn had stopped")
)

// Turn is one message, followed across connections and hosts.
type Turn struct {
	// Message needs its ID.
	Message stack.Message
	Screen  *Screen
	// Keyboard answers approvals. If it is nil, every answer is no.
	Keyboard *Keyboard
	// Interrupts, which may be nil, cancel the turn.
	Interrupts <-chan os.Signal

	// Usage is set once the turn is over, if the host knows it.
	Usage *a2a.Usage

	answer      strings.Builder
	lastEventID string
	interrupted bool
}

// Follow sends the message, or picks it up where an earlier call stopped, and
// returns the answer. A refusal or a failure of the turn is a *wire.Error.
func (t *Turn) Follow(ctx context.Context, endpoint stack.Endpoint) (string, error) {
	host, err := endpoint.Client()
	if err != nil {
		return "", err
	}
	defer host.Close()
	base, err := url.Parse(endpoint.URL + a2a.PathREST)
	if err != nil {
		return "", err
	}
	c := &connection{
		Turn:   t,
		host:   a2aclient.NewRESTTransport(base, &http.Client{Transport: host.Transport}),
		header: a2aclient.ServiceParams{"Authorization": {"Bearer " + endpoint.Token.Reveal()}, protocol.SvcParamVersion: {string(protocol.Version)}},
	}
	err = c.follow(ctx)
	return t.answer.String(), err
}

// connection is one attempt to follow a turn.
type connection struct {
	*Turn
	host   a2aclient.Transport
	header a2aclient.ServiceParams

	accepted bool
	// shown is the last approval that was put to the person, and question is set until they answer.
	shown    string
	question *question
}

type update struct {
	event protocol.Event
	note  a2a.Note
	err   error
}

func (c *connection) taskID() protocol.TaskID { return protocol.TaskID(c.Message.ID.String()) }

func (c *connection) follow(parent context.Context) error {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	defer c.Screen.endLine()
	defer c.dropQuestion()
	updates := make(chan update)
	go c.listen(ctx, c.lastEventID, updates)
	clock := time.NewTicker(time.Second)
	defer clock.Stop()
	for {
		var over bool
		var err error
		select {
		case u := <-updates:
			over, err = c.apply(ctx, u)
		case consent := <-c.question.answered():
			err = c.decide(ctx, c.closeQuestion(), consent)
		case <-c.Interrupts:
			err = c.interrupt(ctx)
		case <-clock.C:
			c.Screen.tick()
		case <-ctx.Done():
		}
		if parent.Err() != nil {
			return context.Cause(parent)
		}
		if over || err != nil {
			return err
		}
	}
}

// listen subscribes when the message's own stream ends, which it does at the first approval.
func (c *connection) listen(ctx context.Context, lastEventID string, updates chan<- update) {
	pass := func(u update) bool {
		select {
		case updates <- u:
			return u.err == nil
		case <-ctx.Done():
			return false
		}
	}
	for _, open := range []func(context.Context, a2aclient.ServiceParams) iter.Seq2[protocol.Event, error]{c.send, c.subscribe} {
		header := maps.Clone(c.header)
		header[a2a.HeaderLastEventID] = []string{lastEventID}
		var state protocol.TaskState
		for event, err := range open(ctx, header) {
			u := update{event: event, err: explain(err)}
			if err == nil {
				u.note, u.err = a2a.NoteOf(event)
				lastEventID, state = u.note.EventID, stateOf(event)
			}
			if !pass(u) {
				return
			}
		}
		if state.Terminal() {
			return
		}
	}
	pass(update{err: ErrBroken})
}

func (c *connection) send(ctx context.Context, header a2aclient.ServiceParams) iter.Seq2[protocol.Event, error] {
	message := protocol.NewMessage(protocol.MessageRoleUser, protocol.NewTextPart(c.Message.Text))
	message.ID = string(c.taskID())
	message.SetMeta(a2a.Extension, a2a.Options{DeliveryMode: c.Message.Mode, ReadOnly: c.Message.ReadOnly, Budget: c.Message.Budget})
	return c.host.SendStreamingMessage(ctx, header, &protocol.SendMessageRequest{Message: message})
}

func (c *connection) subscribe(ctx context.Context, header a2aclient.ServiceParams) iter.Seq2[protocol.Event, error] {
	return c.host.SubscribeToTask(ctx, header, &protocol.SubscribeToTaskRequest{ID: c.taskID()})
}

func explain(err error) error {
	if _, refused := errors.AsType[*protocol.Error](err); refused || err == nil {
		return a2a.RefusalOf(err)
	}
	return fmt.Errorf("%w: %w", ErrBroken, err)
}

// stateOf is empty for text.
func stateOf(event protocol.Event) protocol.TaskState {
	switch event := event.(type) {
	case *protocol.Task:
		return event.Status.State
	case *protocol.TaskStatusUpdateEvent:
		return event.Status.State
	default:
		return ""
	}
}

func (c *connection) apply(ctx context.Context, u update) (over bool, _ error) {
	if u.err != nil {
		return true, u.err
	}
	c.lastEventID = u.note.EventID
	if chunk, ok := u.event.(*protocol.TaskArtifactUpdateEvent); ok {
		c.addText(chunk, u.note.Withdrawn)
		return false, nil
	}
	state := stateOf(u.event)
	if c.question != nil && (u.note.Approval == nil || u.note.Approval.ID != c.shown) {
		c.dropQuestion()
	}
	c.Screen.status(state, u.note)
	first := !c.accepted
	c.accepted = true
	switch approval := u.note.Approval; {
	case u.note.Error != nil:
		c.Usage = u.note.Usage
		return true, u.note.Error.Err()
	case state.Terminal():
		c.Usage = u.note.Usage
		return true, nil
	case first && c.interrupted:
		return false, c.cancel(ctx)
	case approval != nil && approval.ID != c.shown && !c.interrupted:
		return false, c.ask(ctx, *approval)
	default:
		return false, nil
	}
}

func (c *connection) addText(chunk *protocol.TaskArtifactUpdateEvent, withdrawn bool) {
	if !chunk.Append {
		c.answer.Reset()
	}
	if withdrawn && c.Screen.live {
		c.Screen.Aside("(the text above was withdrawn)")
	}
	for _, part := range chunk.Artifact.Parts {
		c.answer.WriteString(part.Text())
		c.Screen.text(part.Text())
	}
}

func (c *connection) interrupt(ctx context.Context) error {
	if c.interrupted {
		return ErrAbandoned
	}
	c.interrupted = true
	c.Screen.interrupted()
	if c.question != nil {
		c.closeQuestion()
	}
	if !c.accepted {
		return nil // There is no task yet. Its first event brings the cancellation.
	}
	return c.cancel(ctx)
}

// cancel leaves the outcome to the stream, since completion may have won.
func (c *connection) cancel(ctx context.Context) error {
	done := make(chan error, 1)
	go func() {
		_, err := c.host.CancelTask(ctx, c.header, &protocol.CancelTaskRequest{ID: c.taskID()})
		done <- explain(err)
	}()
	select {
	case <-c.Interrupts:
		return ErrAbandoned
	case err := <-done:
		if wire.CodeOf(err) == wire.CodeTaskNotCancelable {
			return nil
		}
		return err
	}
}
