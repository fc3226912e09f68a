package progress

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

const (
	defaultWidth, defaultHeight = 120, 24
	minWidth                    = 20
)

// canvas is output whose last rows, the draft, can be drawn again.
type canvas struct {
	w io.Writer
	// live is set for a terminal. Nothing else gets a draft.
	live bool
	// draft is as it stands on the screen, with the cursor at its end.
	draft string
}

// size leaves the last column free, since terminals differ in what a full row does.
func (c *canvas) size() (width, height int) {
	if c.live {
		width, height, _ = term.GetSize(int(c.w.(*os.File).Fd()))
	}
	return max(cmp.Or(width, defaultWidth)-1, 2), cmp.Or(height, defaultHeight)
}

// write goes on if the screen is gone, since the turn does too.
func (c *canvas) write(text string) {
	if text != "" {
		_, _ = io.WriteString(c.w, text)
	}
}

// draw puts final rows and a new draft in the place of the old draft. If they only continue it, nothing is erased.
func (c *canvas) draw(final, draft []string) {
	old := c.draft
	c.draft = c.fit(draft)
	text := strings.Join(append(final[:len(final):len(final)], c.draft), "\n")
	rest, continues := strings.CutPrefix(text, old)
	if !continues {
		rest = "\r" + strings.Repeat(ansi.CUU1, strings.Count(old, "\n")) + ansi.EraseScreenBelow + text
	}
	c.write(rest)
}

// fit makes each row of a draft one of the screen's, and keeps only as many as the cursor can go back over.
func (c *canvas) fit(draft []string) string {
	if !c.live || len(draft) == 0 {
		return ""
	}
	width, height := c.size()
	rows := strings.Split(ansi.Hardwrap(strings.ReplaceAll(strings.Join(draft, "\n"), "\t", "        "), width, true), "\n")
	return strings.Join(rows[max(len(rows)-max(height-1, 1), 0):], "\n")
}
