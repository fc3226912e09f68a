package a2a

import (
	"context"
	"fmt"
	"unicode/utf8"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/spec/wire"
)

// maxChunkBytes keeps an event far below the sizes at which stock clients give up.
const maxChunkBytes = 64 << 10

// An event's ID is the reader's whole position after it, so the host remembers nothing about readers.
const eventIDFormat = "%x-%d-%d-%d"

func eventID(at tasks.Position) string {
	return fmt.Sprintf(eventIDFormat, at.Feed, at.Sequence, at.Revision, at.Length)
}

// parseEventID returns nil for "".
func parseEventID(id string) (*tasks.Position, error) {
	if id == "" {
		return nil, nil
	}
	var at tasks.Position
	_, err := fmt.Sscanf(id, eventIDFormat, &at.Feed, &at.Sequence, &at.Revision, &at.Length)
	if err != nil || min(at.Sequence, at.Revision, at.Length) < 0 || eventID(at) != id {
		return nil, wire.Errorf(wire.CodeRequestInvalid, "%s is not the ID of an event", HeaderLastEventID)
	}
	return &at, nil
}

// reader turns a feed into one caller's events.
type reader struct {
	subject
	emit func(protocol.Event, Note) bool
	at   tasks.Position
	gone bool
}

func (r *reader) send(event protocol.Event, note Note) {
	note.EventID = eventID(r.at)
	r.gone = r.gone || !r.emit(event, note)
}

// follow sends the task and then its events, until it is over or stays in the state until.
func (r *reader) follow(ctx context.Context, task tasks.Task, resume *tasks.Position, until tasks.State) error {
	r.open(task, resume)
	for state := task.State; !r.gone; {
		if state == until && r.at.Sequence >= task.At.Sequence {
			return nil
		}
		news, err := task.Feed.After(ctx, r.at)
		if err != nil {
			return err
		}
		for _, event := range news.Events {
			r.pass(event)
		}
		if state = news.Task.State; state.Over() {
			return nil
		}
		r.catchUp(news.Draft, false)
	}
	return nil
}

// open sends the first event. A new reader starts at the present; for a task that is over, that is its outcome.
func (r *reader) open(task tasks.Task, resume *tasks.Position) {
	foreign := resume != nil && (resume.Feed != task.At.Feed || resume.Sequence > task.At.Sequence)
	switch r.at = task.At; {
	case foreign:
		r.at.Sequence = 0
	case resume != nil:
		r.at = *resume
	case task.State.Over():
		r.at.Sequence--
	}
	if r.at.Sequence < task.At.Sequence {
		task = atWork(task)
	}
	r.send(r.task(task), noteOf(task))
	if foreign {
		r.tellMissed()
	}
}

func (r *reader) tellMissed() {
	notice := r.say("missed", "Some events are no longer kept, and were left out. The answer and the outcome are whole.")
	r.send(r.update(protocol.TaskStatus{State: protocol.TaskStateWorking, Message: notice}), Note{Missed: true})
}

func (r *reader) pass(event tasks.Event) {
	if event.Sequence > r.at.Sequence+1 {
		r.at = tasks.Position{Feed: r.at.Feed, Sequence: event.Sequence - 1}
		r.tellMissed()
	}
	if r.at.Revision <= event.Draft.Revision { // Past that, the reader has had the last chunk.
		r.catchUp(event.Draft, event.Task.State == tasks.Completed)
	}
	r.at.Sequence = event.Sequence
	if event.Tool != nil {
		r.close(event.Draft)
	}
	r.send(r.event(event))
}

// close moves the reader past a draft that will not grow or be withdrawn.
func (r *reader) close(draft tasks.Draft) { r.at.Revision, r.at.Length = draft.Revision+1, 0 }

// catchUp sends what the reader lacks of a draft. Text that does not continue
// what the reader has replaces it. Only a final draft, which is durable, has a last chunk.
func (r *reader) catchUp(draft tasks.Draft, final bool) {
	text, had := draft.Text, r.at.Length
	if r.at.Revision != draft.Revision || had > len(text) || had < len(text) && !utf8.RuneStart(text[had]) {
		r.at.Revision, r.at.Length = draft.Revision, 0
	}
	withdrawn := r.at.Length < had
	for due := final || withdrawn; !r.gone && (due || r.at.Length < len(text)); due, withdrawn = false, false {
		start := r.at.Length
		r.at.Length = chunkEnd(text, start)
		chunk := &protocol.TaskArtifactUpdateEvent{
			TaskID: r.TaskID, ContextID: r.ContextID, Artifact: answer(text[start:r.at.Length]),
			Append: start > 0, LastChunk: final && r.at.Length == len(text),
		}
		if chunk.LastChunk {
			r.close(draft)
			text = ""
		}
		r.send(chunk, Note{Withdrawn: withdrawn})
	}
}

func chunkEnd(text string, start int) int {
	end := min(start+maxChunkBytes, len(text))
	for end < len(text) && end > start+maxChunkBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}
