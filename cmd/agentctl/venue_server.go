package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/agenthost/agenthost/cmd/internal/console/progress"
	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/inspector"
	"github.com/agenthost/agenthost/cmd/internal/remote"
	"github.com/agenthost/agenthost/cmd/internal/settings"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
)

// hosted is the [venue] of a user's sessions on a fleet's server.
type hosted struct {
	*remote.Server
	// name is that of --session.
	name, workspace string
	// chosen stays, since another command may make a different session the latest at any time.
	chosen *remote.Session
}

// served is a session there.
type served struct{ remote.Session }

func (s served) Status(ctx context.Context) (inspector.Report, error) { return s.Report(ctx) }

var errNoSessionHere = errors.New("this folder has no session on the server; `agentctl run` or `chat` starts one, and --session names any that `agentctl sessions` lists")

// folder is the workspace, by a path that holds no links.
func (h *hosted) folder() (string, error) {
	dir, _, err := files.Resolve(h.workspace)
	if err != nil {
		return "", fmt.Errorf("--workspace: %w", err)
	}
	return dir, nil
}

// candidates are the session that --session names, or else the workspace's, the latest first.
func (h *hosted) candidates(ctx context.Context) ([]remote.Session, error) {
	if h.name != "" {
		session, err := h.Find(ctx, h.name)
		return []remote.Session{session}, err
	}
	dir, err := h.folder()
	if err != nil {
		return nil, err
	}
	return h.Sessions(ctx, remote.Checkout(dir))
}

func (h *hosted) conversation(ctx context.Context) (conversation, error) {
	if h.chosen == nil {
		sessions, err := h.candidates(ctx)
		if err != nil || len(sessions) == 0 {
			return nil, cmp.Or(err, errNoSessionHere)
		}
		h.chosen = &sessions[0]
	}
	return served{*h.chosen}, nil
}

// list has the sessions of the user's other folders too, since they all count against one limit.
func (h *hosted) list(ctx context.Context) (list []listed, err error) {
	var sessions []remote.Session
	if h.name != "" {
		sessions, err = h.candidates(ctx)
	} else {
		sessions, err = h.Sessions(ctx, "")
	}
	for _, s := range sessions {
		l := listed{
			ID: s.Name(), ContextID: s.ContextID, Running: s.Awake, Used: s.UsedAt.Time(), Summary: s.Summary, Workspace: s.Checkout, Settings: spell(s.Narrowing),
		}
		if s.AwaitsSeed {
			l.Problem = "its files have not arrived"
		}
		list = append(list, l)
	}
	return list, err
}

func (h *hosted) remove(ctx context.Context) (string, error) {
	sessions, err := h.candidates(ctx)
	if err = cmp.Or(err, requireOne(len(sessions))); err != nil {
		return "", err
	}
	return sessions[0].Name(), sessions[0].Delete(ctx)
}

func (h *hosted) once(ctx context.Context, out *console, flags *stackFlags, use func(follower) error) error {
	return h.stay(ctx, out, flags, func() error {
		return use(func(ctx context.Context, turn *progress.Turn) (string, error) {
			answer, _, err := deliver(ctx, flags.dirFlags, turn)
			return answer, err
		})
	})
}

func (h *hosted) stay(ctx context.Context, out *console, flags *stackFlags, use func() error) error {
	// Its rules would not have been read.
	if err := stack.RequireConfigOutside(h.workspace); err != nil {
		return err
	}
	wanted, _ := flags.Narrowing() // Validate has checked it.
	err := errNoSessionHere
	if !flags.New {
		_, err = h.conversation(ctx)
	}
	if errors.Is(err, errNoSessionHere) {
		err = h.start(ctx, out, flags.Server, wanted)
	} else if err == nil {
		err = h.resume(out, flags, wanted)
	}
	if err != nil {
		return err
	}
	kept := spell(h.chosen.Narrowing)
	flags.settled.id, flags.settled.memory = h.chosen.ID.String(), settings.Recall(kept)
	if len(kept) > 0 {
		out.note("It runs under %s", strings.Join(remembered(kept, kept), " "))
	}
	if unused := flags.settled.unused; len(unused) > 0 {
		out.note("On a server the operator decides, so the config file's %s will not apply.", strings.Join(unused, ", "))
	}
	return use()
}

func (h *hosted) start(ctx context.Context, out *console, address string, terms api.Terms) error {
	dir, err := h.folder()
	if err != nil {
		return err
	}
	seed, err := checkpoint.Pack(ctx, dir)
	if err != nil {
		return fmt.Errorf("%s cannot be sent: %w", dir, err)
	}
	done := out.working("Sending the workspace")
	session, err := h.Start(ctx, remote.Checkout(dir), seed, terms)
	if done(); err != nil {
		return err
	}
	h.chosen = &session
	out.note("New session %s on %s, with a copy of %s (%s, %s). `agentctl diff` brings the work back.",
		session.Name(), address, dir, count(seed.Files, "file"), humanize.IBytes(uint64(seed.Bytes)))
	if remarks := seed.Remarks(); remarks != "" {
		out.note("%s", remarks)
	}
	return nil
}

// resume refuses to go on under other terms than were asked for. As on this machine,
// the config file's rules always hold, and its limits give way to the session's own.
func (h *hosted) resume(out *console, flags *stackFlags, wanted api.Terms) error {
	s := h.chosen
	has := spell(s.Narrowing)
	for name, texts := range spell(wanted) {
		yields := strings.HasPrefix(name, "max-") && has[name] != nil && flags.settled.stored[name] != nil
		if i := slices.IndexFunc(texts, func(text string) bool { return !slices.Contains(has[name], text) }); i >= 0 && !yields {
			return fmt.Errorf("session %s was made without --%s %q, and a session's rules and limits cannot change on a server; start another with --new", s.Name(), name, texts[i])
		}
	}
	about := count(s.Turns, "turn")
	if s.Title != "" {
		about += ", “" + s.Title + "”"
	}
	out.note("Continuing session %s on %s (%s). It has its own copy of the files; --new sends them afresh.", s.Name(), flags.Server, about)
	return nil
}

// spell gives terms as the flags that set them.
func spell(terms api.Terms) settings.Stored {
	flags := settings.Stored{"ask": terms.Ask, "deny": terms.Deny}
	if terms.MaxTokens != 0 {
		flags["max-tokens"] = []string{strconv.FormatInt(int64(terms.MaxTokens), 10)}
	}
	if terms.MaxCost.IsSet() {
		flags["max-cost"] = []string{terms.MaxCost.String()}
	}
	maps.DeleteFunc(flags, func(_ string, texts []string) bool { return len(texts) == 0 })
	return flags
}
