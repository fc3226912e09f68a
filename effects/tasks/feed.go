package tasks

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// A feed that outgrows maxFeedBytes drops the older half of its events.
	maxFeedBytes = 2 * wire.MaxAnswerBytes
	// eventOverhead is about what an event costs beside its text.
	eventOverhead = 256
	// maxToolText is how much of a tool's subject is kept. An approval has all of it.
	maxToolText = 8 << 10
)

// Draft is the provisional text since the last tool event. Within a revision it only grows.
type Draft struct {
	Revision int
	Text     string
}

// Event is a change of state, or the start or end of a tool call.
type Event struct {
	// Sequence counts from 1.
	Sequence int
	// Task is the state from this event on. In the last event it is over.
	Task *Task
	// Tool is nil for a change of state. A tool event closes its Draft: the next revision starts empty.
	Tool *native.Progress
	// Retrying, if set, is why a model request is being made again. The state is as before.
	Retrying string
	// Notice, if set, is a sentence from the host to the person. The state is as before.
	Notice string
	// RefusedConnection is the HOST:PORT of a Notice that is about one.
	RefusedConnection string
	// Draft is the text that came before the event. In a completed turn's last event it is the answer.
	Draft Draft
}

func (e Event) size() int {
	size := eventOverhead + len(e.Draft.Text)
	if e.Tool != nil {
		size += len(e.Tool.Text)
	} else if e.Task.Approval != nil {
		size += len(e.Task.Approval.Call.Subject) + len(e.Task.Approval.Call.Input)
	}
	return size
}

// Position is how far a reader has come: its last event, and the bytes that it has of a draft.
type Position struct {
	// Feed tells apart the feeds that one task has had, on this host or others.
	Feed                       uint32
	Sequence, Revision, Length int
}

// News is what a feed holds beyond a Position. Readers share it, so they must not change it.
type News struct {
	// Events follow the position without a gap, unless the reader fell too far behind.
	Events []Event
	// Draft and Task are the present, after Events.
	Draft Draft
	Task  *Task
}

// Feed is the progress of one turn. Readers pull from one shared log and one
// shared text, so a reader that stalls costs nothing and holds nothing up, and
// one that is slow gets many chunks as one.
type Feed struct {
	id uint32

	mu       sync.Mutex
	events   []Event
	last     int
	bytes    int
	latest   *Task
	revision int
	text     strings.Builder
	// grown is closed, and replaced, at the next change.
	grown chan struct{}
	// cut is why the readers cannot be told the outcome, which they must ask for again.
	cut error
}

func newFeed() *Feed { return &Feed{id: rand.Uint32(), latest: &Task{}, grown: make(chan struct{})} }

// After waits until there is news for a reader, or the turn is over.
func (f *Feed) After(ctx context.Context, reader Position) (News, error) {
	for ctx.Err() == nil {
		news, grown, err := f.after(reader)
		if grown == nil {
			return news, err
		}
		select {
		case <-grown:
		case <-ctx.Done():
		}
	}
	return News{}, context.Cause(ctx)
}

func (f *Feed) after(reader Position) (News, <-chan struct{}, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cut != nil {
		return News{}, nil, f.cut
	}
	if reader == (Position{f.id, f.last, f.revision, f.text.Len()}) && !f.latest.State.Over() {
		return News{}, f.grown, nil
	}
	unread := min(len(f.events), max(f.last-reader.Sequence, 0))
	return News{Events: slices.Clip(f.events[len(f.events)-unread:]), Draft: f.draft(), Task: f.latest}, nil, nil
}

// Await returns the task once its state is one that the caller waits for, or is over.
func (f *Feed) Await(ctx context.Context, wanted ...State) (Task, error) {
	for reader := (Position{}); ; {
		news, err := f.After(ctx, reader)
		if err != nil {
			return Task{}, err
		}
		if state := news.Task.State; state.Over() || slices.Contains(wanted, state) {
			return *news.Task, nil
		}
		reader = Position{f.id, reader.Sequence, news.Draft.Revision, len(news.Draft.Text)}
		if n := len(news.Events); n > 0 {
			reader.Sequence = news.Events[n-1].Sequence
		}
	}
}

// Task returns the turn as it is now.
func (f *Feed) Task() Task {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := *f.latest
	t.Feed, t.At = f, Position{Feed: f.id, Sequence: f.last}
	return t
}

func (f *Feed) size() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.bytes + len(f.latest.Prompt)
}

func (f *Feed) publish(t Task) {
	f.change(func() {
		if t.State == Completed && t.Answer != f.text.String() {
			f.revise(t.Answer)
		}
		f.latest = &t
		f.add(Event{})
	})
}

// Report adds what the runtime has done.
func (f *Feed) Report(progress native.Progress) {
	f.change(func() {
		switch progress.Kind {
		case native.TextAdded:
			f.text.Grow(len(progress.Text)) // It doubles, where WriteString would copy more often.
			f.text.WriteString(progress.Text)
		case native.TextWithdrawn:
			f.revise(f.text.String()[:max(f.text.Len()-progress.Withdrawn, 0)])
		case native.ToolStarted, native.ToolFinished:
			tool := progress
			if tool.Refused != nil {
				tool.Refused = &native.ToolCall{Action: tool.Refused.Action, Subject: wire.Abridge(tool.Refused.Subject)}
			}
			if len(tool.Text) > maxToolText {
				tool.Text = strings.ToValidUTF8(tool.Text[:maxToolText], "") + "…"
			}
			f.add(Event{Tool: &tool})
			f.revise("")
		case native.Retrying:
			f.add(Event{Retrying: progress.Text})
		case native.Notice:
			f.add(Event{Notice: progress.Text, RefusedConnection: progress.Connection})
		}
	})
}

func (f *Feed) change(apply func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest.State.Over() {
		return
	}
	apply()
	close(f.grown)
	f.grown = make(chan struct{})
}

func (f *Feed) draft() Draft { return Draft{f.revision, f.text.String()} }

func (f *Feed) revise(text string) {
	f.revision++
	f.text.Reset()
	f.text.WriteString(text)
}

func (f *Feed) add(event Event) {
	f.last++
	event.Sequence, event.Task, event.Draft = f.last, f.latest, f.draft()
	f.events, f.bytes = append(f.events, event), f.bytes+event.size()
	if f.bytes <= maxFeedBytes {
		return
	}
	for len(f.events) > 1 && f.bytes > maxFeedBytes/2 {
		f.events, f.bytes = f.events[1:], f.bytes-f.events[0].size()
	}
	f.events = slices.Clone(f.events) // The old array would keep the dropped text alive.
}
