package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
)

// commitAll makes a repository of the current folder. Git would pack a large one in the background.
const commitAll = "git init -q && git add . && git -c gc.auto=0 -c maintenance.auto=false -c user.name=bench -c user.email=bench@example.com commit -qm all"

func makeRepository(ctx context.Context, dir string, files int) error {
	git := exec.CommandContext(ctx, "sh", "-c", commitAll)
	git.Dir = dir
	return inOrder(func() error { return writeFiles(dir, files) }, git.Run)
}

const callsInTurn = 50

func (t *trial) audit(ctx context.Context) error {
	return t.withHost(ctx, stack.Options{}, func(s *stack.Stack) error {
		for left := t.size; left > 0; left -= callsInTurn {
			if err := toHost(s).check(ctx, viewTurn(min(left, callsInTurn))); err != nil {
				return err
			}
		}
		if err := s.Close(); err != nil {
			return err
		}
		return repeatedly(
			t.shell(ctx, "`agentctl audit`", s.Workspace, "agentctl audit --dir "+string(s.Dir), t.size, viewedText),
			t.shell(ctx, "`agentctl audit --json`", s.Workspace, "agentctl audit --json --dir "+string(s.Dir), t.size, viewedText),
			func() error { return t.inspect(ctx, s, viewedText) },
		)
	})
}

// inspect times what the inspector's page reads at each refresh, which must have a text.
func (t *trial) inspect(ctx context.Context, s *stack.Stack, text string) error {
	var address string
	ready := func(stdout *bufio.Reader) (err error) { address, err = stdout.ReadString('\n'); return err }
	return t.during(ctx, []string{"inspect", "--dir", string(s.Dir)}, ready, func() error {
		return t.time("A refresh of the inspector", nil, func() error {
			response, err := http.Get(strings.TrimSpace(address) + "state")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			view, err := io.ReadAll(response.Body)
			if err == nil && !strings.Contains(string(view), text) {
				err = fmt.Errorf("the view lacks %q: %.500s", text, view)
			}
			return err
		})
	})
}

// undo has each of some turns add a line to the first files of a repository.
func (t *trial) undo(ctx context.Context, files, changed, turns int) error {
	edit := fmt.Sprintf("for i in $(seq 0 %d); do echo added >> $((i/100))/$i; done", changed-1)
	return t.withOwners(ctx, stack.Options{}, func(s *stack.Stack) error {
		if err := inOrder(func() error { return makeRepository(ctx, s.Workspace, files) }, func() error { return s.Replace(ctx) }); err != nil {
			return err
		}
		if err := t.turn(ctx, "The first turn with a command", s, toHost(s), shellTurn("true")); err != nil {
			return err
		}
		for range turns + repeats - 1 {
			if err := t.turn(ctx, "A turn that changes files", s, toHost(s), shellTurn(edit)); err != nil {
				return err
			}
		}
		if err := s.Close(); err != nil {
			return err
		}
		agentctl := func(args string, times int, text string) func() error {
			return t.shell(ctx, "`agentctl "+args+"`", s.Workspace, "agentctl "+args+" --dir "+string(s.Dir), times, text)
		}
		lines := turns + repeats - 1
		gitDiff := func(lines int) func() error {
			return t.shell(ctx, "`git diff`", s.Workspace, "git diff", lines*changed, "\n+added")
		}
		return inOrder(
			func() error {
				return repeatedly(agentctl("diff", changed, "\n+added"), agentctl("diff --list", 1, fmt.Sprintf("\n%-4d ", lines+1)))
			},
			// A second undo takes back the first.
			func() error {
				return repeatedly(agentctl("undo", 1, "Undid"), gitDiff(lines-1), agentctl("undo", 1, "Undid"), gitDiff(lines))
			},
			t.shell(ctx, "`git restore`, and `sync`", s.Workspace, "git restore . && sync -f .", 0, "\n"),
		)
	})
}

// sessions gives one conversation a turn, and all others a copy of its folder.
func (t *trial) sessions(ctx context.Context) error {
	workspace, err := os.MkdirTemp(t.root, "")
	run := func(name, flag string) func() error {
		line := fmt.Sprintf("agentctl run %s --model-url %s --model %s '%s'", flag, t.model.BaseURL(), scripted.Name, textTurn.prompt)
		return t.shell(ctx, name, workspace, line, 1, textTurn.answer)
	}
	if err := errors.Join(err, run("`agentctl run --new`", "--new")()); err != nil {
		return err
	}
	first, _ := filepath.Glob(workspace + ".state/*/*/conversations/*") // The pattern is well-formed.
	if len(first) != 1 {
		return fmt.Errorf("one run has left the conversations %q", first)
	}
	for i := range t.size - 1 {
		if err := os.CopyFS(filepath.Join(filepath.Dir(first[0]), fmt.Sprintf("%08x", i)), os.DirFS(first[0])); err != nil {
			return err
		}
	}
	return inOrder(
		func() error {
			return repeatedly(t.shell(ctx, "`agentctl sessions`", workspace, "agentctl sessions", t.size, textTurn.prompt), run("`agentctl run`", ""))
		},
		func() error { return repeatedly(run("`agentctl run --new`", "--new")) },
	)
}
