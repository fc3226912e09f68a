package inspector

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/cmd/internal/console/remedy"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
)

// The page has three more words for a session than its stack has.
const (
	failing      stack.State = "failing"      // hosts do not start
	unresponsive stack.State = "unresponsive" // the host does not answer
	stalled      stack.State = "stalled"      // the host waits for an owner that is down
)

// view is what one refresh brings.
type view struct {
	Report
	Lines        []Line                  `json:"lines"`
	Conversation owners.ConversationPage `json:"conversation"`
}

func readView(ctx context.Context, source Source, span owners.Span) (v view, err error) {
	if v.Report, err = source.Report(ctx); err != nil {
		return v, err
	}
	if v.Conversation, err = source.Conversation(ctx, span); err != nil {
		return v, err
	}
	var last owners.HostEvent
	if entries := v.Conversation.Entries; len(entries) > 0 && entries[0].Host != nil {
		last = *entries[0].Host
	}
	v.State, v.Lines = diagnose(v.Report, last)
	return v, nil
}

// diagnose says how a session stands, and what to do if that is bad. The event is the conversation's last entry, or zero.
func diagnose(r Report, last owners.HostEvent) (stack.State, []Line) {
	switch {
	case r.State == stack.Revoked:
		// The host learns of it only at its next request, and calls itself idle until then.
		text := fmt.Sprintf("The host runs no more turns, since the owners have revoked its authority: %s.", strings.Trim(fmt.Sprint(r.Revoked), "[]"))
		return r.State, []Line{{Label: "revoked", Text: text, Alarm: true, Remedy: remedy.For(wire.CodeRegistrationUnavailable).Action}}
	case r.Problem != "":
		return unresponsive, []Line{{Label: "host", Text: r.Problem, Alarm: true, Remedy: "If it stays silent, `agentctl dev` replaces it."}}
	case r.Host != nil:
		lines := Explain(r.Host)
		switch i := slices.IndexFunc(lines, func(l Line) bool { return l.Alarm }); {
		case i < 0:
			return r.State, lines
		case lines[i].Label == authorityLabel:
			return stack.Revoked, lines
		}
		return stalled, lines
	}
	absent := Line{Label: "host", Text: "None is running. This is what the owners have on record."}
	switch last.Change {
	case owners.HostFailed:
		absent = Line{Label: "host", Text: "It failed to start: " + last.Cause, Alarm: true, Remedy: adviseOn(last, r.Dir)}
		if r.State == stack.Starting {
			return failing, []Line{absent}
		}
	case owners.HostLost:
		absent = Line{Label: "host", Text: "It was lost: " + last.Cause, Alarm: true, Remedy: adviseOn(last, r.Dir)}
	case owners.HostOrphaned:
		absent = Line{Label: "host", Text: "The agentctl that ran it was killed, or its machine went down.", Alarm: true, Remedy: "The conversation is kept: `agentctl dev` or `agentctl run` goes on with it."}
	default:
	}
	return r.State, []Line{absent}
}

func adviseOn(e owners.HostEvent, dir stack.Dir) string {
	if e.Code != "" {
		return remedy.For(e.Code).Action
	}
	if dir == "" {
		return "The server's operator has the hosts' log, which may say more."
	}
	return "The hosts' log may say more: `" + dir.HostLog() + "`"
}
