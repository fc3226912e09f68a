// Package progress runs a turn over A2A: it presents what happens,
// asks a person for approvals, and passes on a cancellation.
package progress

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strings"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

// ErrBroken means that the connection ended before the turn did. Calling [Turn.Follow] again goes on.
var ErrBroken = errors.New("the connection to the host broke")

// Presenter is told of a turn's progress, in order.
type Presenter interface {
	Text(Text)
	Status(protocol.TaskState, a2a.Note)
}

// Text is more of what the model says. It is provisional until the turn has completed.
type Text struct {
	Text string `json:"text"`
	// Restart is set if the text before is no part of the answer, and Withdrawn if that is because its response broke off.
	Restart   bool `json:"restart,omitzero"`
	Withdrawn bool `json:"withdrawn,omitzero"`
}

// Turn is one message, followed across connections and hosts.
type Turn struct {
	// Message needs its ID.
	Message     stack.Message
	Attachments []wire.AttachedFile

	Screen *Screen
	// Also, if set, is told all that Screen is.
	Also Presenter
	// Keyboard answers approvals. If it is nil, every answer is no.
	Keyboard *Keyboard
	// Cancel, which may be nil, is closed to cancel the turn. It is still followed to its end, which tells what it cost.
	Cancel <-chan struct{}

	// Usage is set once the turn is over, if the host knows it.
	Usage *a2a.Usage

	answer      strings.Builder
	lastEventID string
	sent        bool
}

func (t *Turn) presenters() []Presenter {
	if t.Also == nil {
		return []Presenter{t.Screen}
	}
	return []Presenter{t.Screen, t.Also}
}

// Follow sends the message, or picks it up where an earlier call stopped, and
// returns the answer. A refusal or a failure of the turn is a *wire.Error. If ctx ends, the turn goes on.
func (t *Turn) Follow(ctx context.Context, endpoint stack.Endpoint) (string, error) {
	if !t.sent && t.canceled() {
		return "", wire.Errorf(wire.CodeTurnCanceled, "the message was not sent").WithSent(wire.SentNo)
	}
	t.sent = true
	host, err := endpoint.A2A()
	if err != nil {
		return "", err
	}
	defer host.Close()
	c := &connection{Turn: t, host: host, contextID: endpoint.ContextID}
	err = c.follow(ctx)
	return t.answer.String(), err
}

// connection is one attempt to follow a turn.
type connection struct {
	*Turn
	host      stack.A2AClient
	contextID string

	// cancellation is nil until there is a task to cancel, and gets the outcome of doing so.
	cancellation chan error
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
	defer c.Screen.flush()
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
		case err = <-c.cancellation:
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
		header := maps.Clone(c.host.Header)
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
	for _, file := range c.Attachments {
		message.Parts = append(message.Parts, &protocol.Part{Content: protocol.Raw(file.Bytes), Filename: file.Name, MediaType: file.MediaType})
	}
	message.ID, message.ContextID = string(c.taskID()), c.contextID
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
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		if err = refusal; refusal.Code != wire.CodeOwnerUnavailable { // That is a front door between two hosts, or without its database.
			return err
		}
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
	if c.cancellation == nil {
		c.cancellation = make(chan error, 1)
		go func() { c.cancellation <- c.cancelWhenTold(ctx) }()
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
	for _, presenter := range c.presenters() {
		presenter.Status(state, u.note)
	}
	switch approval := u.note.Approval; {
	case u.note.Error != nil:
		c.Usage = u.note.Usage
		return true, u.note.Error.Err()
	case state.Terminal():
		c.Usage = u.note.Usage
		return true, nil
	case approval != nil && approval.ID != c.shown && !c.canceled():
		return false, c.ask(ctx, *approval)
	default:
		return false, nil
	}
}

func (c *connection) addText(chunk *protocol.TaskArtifactUpdateEvent, withdrawn bool) {
	text := Text{Restart: !chunk.Append, Withdrawn: withdrawn}
	for _, part := range chunk.Artifact.Parts {
		text.Text += part.Text()
	}
	if text.Restart {
		c.answer.Reset()
	}
	c.answer.WriteString(text.Text)
	for _, presenter := range c.presenters() {
		presenter.Text(text)
	}
}

func (t *Turn) canceled() bool {
	select {
	case <-t.Cancel:
		return true
	default:
		return false
	}
}

// cancelWhenTold does not wait for a presenter, whose reader may have stalled.
// It leaves the turn's outcome to the stream, since completion may have won.
func (c *connection) cancelWhenTold(ctx context.Context) error {
	select {
	case <-c.Cancel:
	case <-ctx.Done():
		return nil
	}
	_, err := c.host.CancelTask(ctx, c.host.Header, &protocol.CancelTaskRequest{ID: c.taskID()})
	if err = explain(err); wire.CodeOf(err) == wire.CodeTaskNotCancelable {
		return nil
	}
	return err
}
