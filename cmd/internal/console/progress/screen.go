package progress

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/term"

	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

// style is the parameter of a terminal's sequence for how text looks.
type style string

const (
	plain style = ""
	bold  style = "1"
	dim   style = "2"
	red   style = "31"
	green style = "32"
	cyan  style = "36"
)

const (
	wipeLine     = "\r\x1b[K"
	defaultWidth = 120
	minWidth     = 20
)

// Screen shows one turn. Whatever a model or a tool wrote is cleaned on its way out.
type Screen struct {
	w               io.Writer
	live, colour    bool
	began, lastSeen time.Time

	// midLine is set after text that has no line end yet, and ticking while the line holds the clock.
	midLine, ticking bool
	// carriageReturn holds back the end of a chunk, which may be half of a CRLF.
	carriageReturn bool
	queued         bool
	// asking holds back the lines that would run over a question.
	asking   bool
	heldBack []func()
}

// NewScreen shows everything on a terminal. Elsewhere it shows tool calls and approvals, but no text.
func NewScreen(w io.Writer) *Screen {
	live := terminal.Is(w)
	return &Screen{w: w, live: live, colour: live && os.Getenv("NO_COLOR") == "", began: time.Now()}
}

// Shows reports whether w is the terminal on which the screen has put the answer already.
func (s *Screen) Shows(w io.Writer) bool {
	if !s.live || !terminal.Is(w) {
		return false
	}
	own, errOwn := s.w.(*os.File).Stat()
	other, errOther := w.(*os.File).Stat()
	return errOwn == nil && errOther == nil && os.SameFile(own, other)
}

// write goes on if the screen is gone, since the turn does too.
func (s *Screen) write(text string) {
	if s.ticking {
		text, s.ticking = wipeLine+text, false
	}
	_, _ = io.WriteString(s.w, text)
}

func (s *Screen) paint(look style, text string) string {
	if text = terminal.Clean(text); !s.colour || look == plain {
		return text
	}
	return "\x1b[" + string(look) + "m" + text + "\x1b[0m"
}

func (s *Screen) endLine() {
	if s.midLine {
		s.write("\n")
	} else if s.ticking {
		s.write("")
	}
	s.midLine, s.carriageReturn = false, false
}

func (s *Screen) line(painted string) {
	if s.asking {
		s.heldBack = append(s.heldBack, func() { s.line(painted) })
		return
	}
	s.endLine()
	s.write(painted + "\n")
}

// Aside shows a remark on a line of its own.
func (s *Screen) Aside(remark string) { s.line(s.paint(dim, remark)) }

func (s *Screen) text(chunk string) {
	if !s.live || chunk == "" {
		return
	}
	if s.asking {
		s.heldBack = append(s.heldBack, func() { s.text(chunk) })
		return
	}
	if s.carriageReturn {
		chunk = "\r" + chunk
	}
	if chunk, s.carriageReturn = strings.CutSuffix(chunk, "\r"); chunk != "" {
		s.write(terminal.Clean(chunk))
		s.midLine, s.lastSeen = !strings.HasSuffix(chunk, "\n"), time.Now()
	}
}

// tick shows that a silent turn goes on.
func (s *Screen) tick() {
	if !s.live || s.midLine || s.asking || time.Since(s.lastSeen) < time.Second {
		return
	}
	label := "Working"
	if s.queued {
		label = "Waiting for an earlier turn"
	}
	s.write(s.paint(dim, fmt.Sprintf("%s… %s", label, time.Since(s.began).Round(time.Second))))
	s.ticking = true
}

// interrupted covers the ^C that the terminal has echoed.
func (s *Screen) interrupted() {
	s.ticking = s.live && !s.midLine && !s.asking
}

func (s *Screen) status(state protocol.TaskState, note a2a.Note) {
	s.queued = state == protocol.TaskStateSubmitted
	switch tool := note.Tool; {
	case note.Missed:
		s.Aside("(some of the turn's progress was missed)")
	case note.Retrying != "":
		s.Aside("(retrying: " + terminal.Line(note.Retrying, len(note.Retrying)) + ")")
	case note.Notice != "":
		s.Aside("(" + terminal.Line(note.Notice, len(note.Notice)) + ")")
	case tool == nil:
	case tool.Phase == a2a.ToolStarted:
		s.toolLine(cyan, "•", tool.Name, summary(tool))
	case tool.Phase == a2a.ToolFailed:
		s.toolLine(red, "✗", tool.Name, reason(tool))
	}
}

// reason leaves out the runtime's preamble to a refusal by the host.
func reason(tool *a2a.Tool) string {
	if _, refusal, found := strings.Cut(tool.Text, "provided the following feedback: "); found {
		return refusal
	}
	return tool.Text
}

// summary leaves out the body of a diff, whose first line is its path.
func summary(tool *a2a.Tool) string {
	if tool.Name == "create" || tool.Name == "edit" {
		path, _, _ := strings.Cut(tool.Text, "\n")
		return path
	}
	return tool.Text
}

func (s *Screen) toolLine(look style, mark, name, text string) {
	head := mark + " " + terminal.Line(name, minWidth)
	s.line(s.paint(look, head) + " " + s.paint(dim, terminal.Line(text, max(s.width()-len(head), minWidth))))
}

func (s *Screen) width() (width int) {
	if s.live {
		width, _, _ = term.GetSize(int(s.w.(*os.File).Fd()))
	}
	return cmp.Or(max(width, 0), defaultWidth)
}

// ask shows all of the subject, behind a margin, so that none of it can pass for the question.
func (s *Screen) ask(approval a2a.Approval) {
	s.line(s.paint(bold, fmt.Sprintf("%s needs your approval (%s):", approval.Tool, approval.Action)))
	lines := strings.Split(approval.Subject, "\n")
	for _, line := range lines {
		look := plain
		if approval.Action == wire.CallWrite && line != "" {
			look = map[byte]style{'+': green, '-': red}[line[0]]
		}
		s.line(s.paint(dim, "│ ") + s.paint(look, line))
	}
	question, keys := "Allow?", "[y/N] "
	if len(lines) > 1 { // The first ones may have scrolled away.
		question = fmt.Sprintf("Allow all %d lines?", len(lines))
	}
	if len(approval.Always) > 0 {
		s.line(s.paint(dim, "a: always allow "+strings.Join(approval.Always, " and ")))
		keys = "[y/a/N] "
	}
	question += " " + keys
	s.write(s.paint(bold, question))
	s.asking, s.midLine = true, true
}

// answered ends a question. If echoed, the terminal has ended its line.
func (s *Screen) answered(echoed bool) {
	s.asking, s.midLine = false, !echoed
	s.endLine()
	for _, show := range s.heldBack {
		show()
	}
	s.heldBack = nil
}

func (s *Screen) unasked(approval a2a.Approval) {
	s.line(s.paint(red, fmt.Sprintf("Refused, since there is no terminal to ask on: %s %s", approval.Tool, terminal.Line(approval.Subject, defaultWidth))))
}

// Usage shows what a turn cost, and how long it took.
func (s *Screen) Usage(usage *a2a.Usage) {
	if usage == nil {
		return
	}
	line := fmt.Sprintf("%d tokens in, %d out", usage.InputTokens, usage.OutputTokens)
	if usage.UncountedRequests > 0 {
		line += fmt.Sprintf("; requests with no count: %d", usage.UncountedRequests)
	}
	if usage.Cost != nil {
		line += " · cost " + usage.Cost.String()
	}
	s.Aside(fmt.Sprintf("%s · %.1fs", line, time.Since(s.began).Seconds()))
}
