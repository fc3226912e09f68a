package stack_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// history reads the whole conversation, oldest first, a line for each entry.
func history(t *testing.T, read func(owners.Span) (owners.ConversationPage, error)) (lines []string) {
	t.Helper()
	for span := (owners.Span{}); ; {
		page := must.Value(read(span))(t)
		for _, e := range page.Entries {
			if h := e.Host; h != nil {
				lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(h.Change, " ", h.Recovery, " ", h.Revoked, h.Failures, " ", h.Cause)), " "))
			} else {
				lines = append(lines, fmt.Sprint(e.Turn.Prompt.Text, ": ", e.Turn.Outcome))
			}
		}
		if span.Until = page.Earlier; span.Until == nil {
			slices.Reverse(lines)
			return lines
		}
	}
}

func TestEachHostsStartAndEndIsOnRecordBetweenTheTurns(t *testing.T) {
	t.Parallel()
	var s *harness.Stack
	s = harness.Start(t, func(r *scripted.Request) scripted.Reply {
		if strings.HasSuffix(r.Prompt, "crash") {
			s.Kill()
		}
		return scripted.Say("done")
	})
	s.Ask("one")
	must.OK(t, s.Suspend(t.Context()))
	must.OK(t, s.Resume(t.Context()))
	if <-s.Begin(stack.Message{Text: "crash"}) == nil {
		t.Fatal("a killed host answered")
	}
	must.OK(t, s.Replace(t.Context()))
	must.OK(t, s.Revoke(owners.Lease))
	must.OK(t, s.Replace(t.Context()))
	must.OK(t, s.Close())

	lines := history(t, func(span owners.Span) (owners.ConversationPage, error) {
		return control.Conversation.Read(t.Context(), s.Dir, span)
	})
	must.Equal(t, "the history", lines, []string{
		"started fresh [] 0", "one: completed", "suspended [] 0",
		"started nativeCache [] 0", "crash: interrupted", "lost [] 0 the host exited (signal: killed)",
		"started journalRebuild [] 0", "replaced [lease] 0",
		"started journalRebuild [] 0", "stopped [] 0",
	})
}

func TestHostsThatFailToStartForOneCauseAreOneRecord(t *testing.T) {
	t.Parallel()
	broken := filepath.Join(t.TempDir(), "agenthost")
	must.OK(t, os.WriteFile(broken, nil, 0o600))
	s := harness.Open(t, nil, func(o *stack.Options) { o.HostBinary = broken })
	for range 3 {
		if s.Replace(t.Context()) == nil {
			t.Fatal("an empty file served")
		}
	}
	must.Equal(t, "the history", history(t, s.Owners.Conversation), []string{"failed [] 3 starting the host: fork/exec " + broken + ": permission denied"})
}

func TestTheConversationIsReadInPagesAndFromARank(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, scripted.Always(scripted.Say("done")))
	want := []string{"started fresh [] 0"}
	for i := range 25 {
		s.Ask(fmt.Sprint(i))
		want = append(want, fmt.Sprint(i, ": completed"))
	}
	must.Equal(t, "the history", history(t, s.Owners.Conversation), want)
	newest := must.Value(s.Owners.Conversation(owners.Span{}))(t).Entries
	must.Equal(t, "the size of a page", len(newest), 20)
	must.Equal(t, "what a refresh reads", must.Value(s.Owners.Conversation(owners.Span{From: newest[1].Rank}))(t).Entries, newest[:2])
}
