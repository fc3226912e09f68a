package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Conflicts says what an undo does about a file that has changed since the turn.
type Conflicts bool

// The choices. What is overwritten is recorded first, so that undoing the undo brings it back.
const (
	Refuse    Conflicts = false
	Overwrite Conflicts = true
)

// ConflictError is why an undo has changed nothing.
type ConflictError struct {
	// Changed lists the files that [Overwrite] would replace, and Blocked those that no undo will.
	Changed, Blocked []string
}

func (e *ConflictError) Error() string {
	text := "nothing was undone"
	if len(e.Changed) > 0 {
		text += list("\nThese have changed since:", showAll(e.Changed))
	}
	if len(e.Blocked) > 0 {
		text += list("\nThese are in the way, and have to be moved:", showAll(e.Blocked))
	}
	return text
}

// Undo takes back the checkpoint whose ID begins with id, or the last one if id is "", and
// returns its own. It checks everything before it changes anything. If it is cut short,
// the same call, or one with no id, does the rest.
func (s Store) Undo(ctx context.Context, id string, conflicts Conflicts) (Checkpoint, error) {
	held, err := lockAgainstTurns(ctx, s.talking(), s.writing())
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return Checkpoint{}, err
	}
	defer held.release()
	if err := s.endAbandoned(ctx, lastBreath); err != nil {
		return Checkpoint{}, err
	}
	target, undo, err := s.choose(id)
	if err != nil {
		return undo, err
	}
	at := target.detail.Site
	workspace, err := lockAgainstTurns(ctx, at.Workspace)
	if err != nil {
		return undo, err
	}
	defer workspace.release()
	root, err := os.OpenRoot(at.Workspace)
	if err != nil {
		return undo, err
	}
	defer root.Close()

	w := writer{root: root, git: s.repository(at), spare: ".agenthost-" + undo.ID.String()}
	w.tidy(undo.detail.Changes)
	p, err := s.plan(ctx, root, target.detail, conflicts)
	if err != nil {
		return undo, err
	}
	if len(p.steps) == 0 && !undo.Unfinished {
		left := detail{Lost: target.detail.Lost, Passed: p.passed}.shortfall()
		return undo, errors.New("nothing was undone" + cmp.Or(left, ": the files are as they were before "+target.Name()))
	}
	if err := w.git.exporting(ctx, contentsOf(p.steps), func(_ int, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	}); err != nil {
		return undo, fmt.Errorf("nothing was undone: %w", err)
	}
	undo.At, undo.Unfinished = time.Now(), true
	undo.detail = detail{Site: at, Changes: merge(undo.detail.Changes, p.steps), Lost: target.detail.Lost, Passed: p.passed}
	if err := errors.Join(s.save(&undo), s.leaveNews(undo, target)); err != nil {
		return undo, err
	}
	if err := w.apply(ctx, p.steps); err != nil {
		return undo, fmt.Errorf("the undo is half done, and another will finish it: %w", err)
	}
	undo.Unfinished = false
	if err := s.save(&undo); err != nil {
		return undo, err
	}
	_, err = s.drop()
	return undo, err
}

// lockAgainstTurns waits a little, for a turn that is just ending.
func lockAgainstTurns(ctx context.Context, dirs ...string) (locks, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*lastBreath)
	defer cancel()
	return lock(ctx, dirs...)
}

// choose returns what is to be undone, and the undo's own checkpoint: a new one, or one that was cut short.
func (s Store) choose(id string) (target, undo Checkpoint, _ error) {
	all, err := s.list()
	if err != nil {
		return target, undo, err
	}
	var last Checkpoint
	if len(all) > 0 {
		last = all[len(all)-1]
	}
	if id == "" && last.Unfinished {
		id = last.Undoes.String()
	}
	if target, err = s.find(all, id); err == nil && last.Unfinished && last.Undoes == target.ID {
		undo, err = s.load(last.serial)
		return target, undo, err
	}
	return target, Checkpoint{ID: uuid.New(), Undoes: target.ID, serial: nextSerial(all)}, err
}

// merge adds the steps that are left to those of an undo that was cut short.
func merge(earlier, rest []change) []change {
	all := slices.Concat(earlier, rest)
	slices.SortStableFunc(all, func(a, b change) int { return strings.Compare(a.Path, b.Path) })
	var merged []change
	for _, ch := range all {
		switch last := len(merged) - 1; {
		case last < 0 || merged[last].Path != ch.Path:
			merged = append(merged, ch)
		case ch.Before.exists():
			merged[last] = ch
		}
	}
	return merged
}
