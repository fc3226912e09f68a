package tasks

import (
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/port/native"
)

func TestAFeedDropsItsOldestEventsAndKeepsTheOutcome(t *testing.T) {
	const calls = 40
	feed, narration := newFeed(), strings.Repeat("x", 1<<20)
	for range calls {
		feed.Report(native.Progress{Kind: native.TextAdded, Text: narration})
		feed.Report(native.Progress{Kind: native.ToolStarted, Text: narration})
		if feed.size() > maxFeedBytes {
			t.Fatalf("the feed holds %d bytes", feed.size())
		}
	}
	feed.publish(Task{State: Completed, Answer: "done"})
	news, err := feed.After(t.Context(), Position{})
	if err != nil {
		t.Fatal(err)
	}
	first, last := news.Events[0], news.Events[len(news.Events)-1]
	if first.Sequence == 1 || last.Sequence != calls+1 || len(news.Events) != last.Sequence-first.Sequence+1 || last.Draft.Text != "done" {
		t.Errorf("got %d events, from %d to %d, that end with %.20q", len(news.Events), first.Sequence, last.Sequence, last.Draft.Text)
	}
}
