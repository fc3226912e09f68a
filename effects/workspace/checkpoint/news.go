package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

// maxNews bounds the undos that the model is told of at once. The last ones matter most.
const maxNews = 10

// Attend keeps any undo away for the length of a turn, and returns what the model has not yet
// heard of earlier ones. leave takes whether it has now. Neither looks at the workspace.
func (s Store) Attend(ctx context.Context) (news string, leave func(heard bool), _ error) {
	held, err := lock(ctx, s.talking()) // After any other failure, an undo cannot begin either.
	if errors.Is(err, ErrBusy) {
		return "", nil, context.Cause(ctx)
	}
	if untold := s.untold(); len(untold) > 0 {
		news = "[A note from the host. Since your last turn, files have changed. Read them again before you rely on them, and do not redo what was undone unless you are asked to.\n" +
			strings.Join(untold, "\n") + "]\n\n"
	}
	return news, func(heard bool) {
		if heard && news != "" {
			_ = os.Remove(s.path(untoldName)) // At worst it is told twice.
		}
		held.release()
	}, nil
}

func (s Store) untold() (news []string) {
	_ = read(s.path(untoldName), &news) // Most often there is none.
	return news
}

func (s Store) leaveNews(undo, target Checkpoint) error {
	what := "The user ran undo, which took back what one of your turns had done to the workspace:"
	if target.Undoes != (wire.UUID{}) {
		what = "The user ran undo again, which took back an earlier undo:"
	}
	news := append(s.untold(), list(what, undo.fileLines()))
	return write(s.path(untoldName), news[max(0, len(news)-maxNews):])
}

// Name is what a person calls a checkpoint.
func (c Checkpoint) Name() string {
	if c.Undoes != (wire.UUID{}) {
		return fmt.Sprintf("undo %.8s", c.ID)
	}
	return fmt.Sprintf("turn %.8s", c.ID)
}

// Summary tells a person what an undo has done, and what it could not do.
func (c Checkpoint) Summary() string {
	text := list(fmt.Sprintf("Undid %.8s.", c.Undoes), c.fileLines())
	if passed := c.detail.Passed; len(passed) > 0 {
		text += list("\nLeft as they are, since they are too large to record, or were changed after the host had died:", showAll(passed))
	}
	if lost := c.detail.Lost; len(lost) > 0 {
		text += list("\nNot restored, since they were ignored, too large or unreadable:", showAll(lost))
	}
	return text
}

func (c Checkpoint) fileLines() (lines []string) {
	verbs := map[Status]string{Created: "restored", Modified: "reverted", Deleted: "removed "}
	for _, file := range c.Files() {
		lines = append(lines, verbs[file.Status]+" "+show(file.Path))
	}
	return lines
}

// list puts some lines under a heading.
func list(heading string, lines []string) string {
	return strings.Join(append([]string{heading}, some(lines)...), "\n  ")
}

func some(items []string) []string {
	const most = 20
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
}

// show quotes a path that could pass for anything else, and shortens a long one.
func show(path string) string {
	if quoted := fmt.Sprintf("%.200q", path); quoted != `"`+path+`"` {
		return quoted
	}
	return path
}

func showAll(paths []string) (shown []string) {
	for _, path := range paths {
		shown = append(shown, show(path))
	}
	return shown
}
