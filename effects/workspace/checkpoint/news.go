package checkpoint

import (
	"context"
	"errors"
	"strings"
)

// maxNews bounds the undos that the model is told of. The last ones matter most.
const maxNews = 5

// news is what the model is told of the last undos.
type news struct {
	Notes []string
	// Untold counts those at the end that it has not heard, in the session that was rebuilt at RebuiltAt.
	Untold    int
	RebuiltAt int64
}

// Attend keeps any undo away for the length of a turn, and returns what the model has not heard
// of earlier ones. leave takes whether it has now. Neither looks at the workspace.
// The journal does not hold these notes, so a session that was rebuilt from it hears them again.
func (s Store) Attend(ctx context.Context, rebuiltAt int64) (text string, leave func(heard bool), _ error) {
	held, err := lock(ctx, s.talking()) // After any other failure, an undo cannot begin either.
	if errors.Is(err, ErrBusy) {
		return "", nil, context.Cause(ctx)
	}
	n := s.news()
	if rebuiltAt != 0 && rebuiltAt != n.RebuiltAt {
		n.Untold = len(n.Notes)
	}
	if n.Untold > 0 {
		text = "<system_reminder>\n" + strings.Join(n.Notes[len(n.Notes)-n.Untold:], "\n") +
			"\nRead these files again before you rely on them, and do not redo what was undone unless you are asked to.\n</system_reminder>\n\n"
	}
	return text, func(heard bool) {
		if heard && text != "" {
			_ = write(s.path(newsName), news{Notes: n.Notes, RebuiltAt: rebuiltAt}) // At worst it is told twice.
		}
		held.release()
	}, nil
}

func (s Store) news() (n news) {
	_ = read(s.path(newsName), &n) // Most often there is none.
	return n
}

func (s Store) leaveNews(undo, target Checkpoint) error {
	what := "The user ran undo, which took back what one of your turns had done to the workspace:"
	if target.IsUndo() {
		what = "The user ran undo again, which took back an earlier undo:"
	}
	n := s.news()
	n.Notes = append(n.Notes[max(0, len(n.Notes)+1-maxNews):], list(what, undo.fileLines()))
	n.Untold = min(n.Untold+1, maxNews)
	return write(s.path(newsName), n)
}
