package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
)

// startHost brings up the stack's first host, and says which conversation it serves.
func startHost(ctx context.Context, out *console, s *stack.Stack) error {
	done := out.working("Starting the host")
	err := s.Replace(ctx)
	done()
	if err != nil && wire.CodeOf(err) != wire.CodeSessionSuspended {
		return err
	}
	if failed := cmp.Or(s.Remember(), introduce(out, s)); failed != nil || err != nil {
		return cmp.Or(failed, err)
	}
	state, _ := s.HostState(ctx) // A host that has died already fails the first turn, with its cause.
	for _, notice := range state.Notices {
		out.note("%s", notice)
	}
	return nil
}

func introduce(out *console, s *stack.Stack) error {
	status, errStatus := s.Status()
	summary, err := s.Owners.Summary()
	if err = errors.Join(errStatus, err); err != nil {
		return err
	}
	before, now := s.Recalled, s.Memory()
	model := status.Model
	switch {
	case s.Scripted != nil:
		model = "a scripted model, for want of a --model-url"
		if now.Scripted {
			model = "the scripted model"
		}
	case before.Model != "" && before.Model != model:
		model += " in place of " + before.Model
	}
	if summary.Title == "" {
		out.note("New conversation %s, with %s.", before.ID, model)
	} else {
		out.note("Continuing conversation %s (%s, “%s”), with %s.", before.ID, count(summary.Turns, "turn"), summary.Title, model)
	}
	if from := now.Inherited; from.ID != "" {
		out.note("No model is given or configured, so it has the settings of conversation %s.", from.ID)
		before.Settings, before.Withheld = from.Settings, from.Withheld
	}
	if before.Version == 0 && before.Model != "" {
		out.note("It has no record of its earlier rules and limits. Give them once more, and it remembers them.")
	}
	if before.Workspace != "" && before.Workspace != s.Workspace {
		out.note("It was last in the workspace %s.", before.Workspace)
	}
	if kept := remembered(before.Settings, now.Settings); len(kept) > 0 {
		out.note("It remembers %s", strings.Join(kept, " "))
	}
	for _, flag := range before.Withheld {
		if !slices.Contains(now.Withheld, flag) {
			out.note("It does not remember %s, whose value may be secret. Give it again, or put it in the config file.", flag)
		}
	}
	return nil
}

// remembered spells the settings that carry over from the last start, but for the model's, which are named already.
func remembered(before, now map[string][]string) (flags []string) {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		for _, text := range now[name] {
			if !strings.HasPrefix(name, "model") && slices.Contains(before[name], text) {
				if strings.ContainsAny(text, " (*") {
					text = "'" + text + "'"
				}
				flags = append(flags, "--"+name+"="+text)
			}
		}
	}
	return flags
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
