package effects

import (
	"context"
	"sync"

	"github.com/agenthost/agenthost/effects/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// A feed keeps the newest events within both bounds: twice the largest answer, in small chunks.
const (
	maxFeedBytes  = 2 * wire.MaxAnswerBytes
	maxFeedEvents = 100_000
)

// Event is one entry of a Feed: provisional progress, or a change of state.
type Event struct {
	// Sequence counts from 1.
	Sequence uint64
	Progress native.Progress
	// Task is set for a change of state. The last event has a state that is over.
	Task *Task
}

// Feed is the events of one turn. Readers pull from one shared log, so a
// reader that stalls costs nothing and holds nothing up.
type Feed struct {
	mu     sync.Mutex
	events []Event
	last   uint64
	bytes  int
	latest Task
	// grown is closed at the next event. It exists only while someone waits.
	grown chan struct{}
}

// After waits for events later than a sequence number, and returns all that
// there are. The slice must not be changed. If its first event is not
// sequence+1, the reader fell behind and those between are gone. It is empty
// only if the last event has been read.
func (f *Feed) After(ctx context.Context, sequence uint64) ([]Event, error) {
	for {
		events, grown := f.after(sequence)
		if grown == nil {
			return events, nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (f *Feed) after(sequence uint64) ([]Event, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch held := uint64(len(f.events)); {
	case sequence < f.last:
		return f.events[held-min(held, f.last-sequence) : held : held], nil
	case f.latest.State.Over():
		return nil, nil
	case f.grown == nil:
		f.grown = make(chan struct{})
	}
	return nil, f.grown
}

func (f *Feed) task() Task {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := f.latest
	t.Feed = f
	return t
}

func (f *Feed) publish(t Task) { f.add(Event{Task: &t}) }

func (f *Feed) report(progress native.Progress) { f.add(Event{Progress: progress}) }

func (f *Feed) add(event Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest.State.Over() {
		return
	}
	if event.Task != nil {
		f.latest = *event.Task
	}
	f.last++
	event.Sequence = f.last
	f.events, f.bytes = append(f.events, event), f.bytes+len(event.Progress.Text)
	for len(f.events) > 1 && (len(f.events) > maxFeedEvents || f.bytes > maxFeedBytes) {
		f.events, f.bytes = f.events[1:], f.bytes-len(f.events[0].Progress.Text)
	}
	if f.grown != nil {
		close(f.grown)
		f.grown = nil
	}
}
