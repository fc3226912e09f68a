package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/console/markdown"
	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

const missed = "some of the turn's progress was missed"

type passage int

const (
	nothing passage = iota
	speech
	remarks
)

// Screen presents one turn to a person. Whatever a model or a tool wrote is cleaned on its way out.
type Screen struct {
	// Details adds the end of each command's output, and each edit's diff. They may hold secrets, so a log does not get them.
	Details bool
	// Workspace, if set, is left out of paths.
	Workspace string

	canvas
	terminal.Painter
	markdown        markdown.Stream
	began, lastText time.Time
	// last is what the last row belongs to. An empty row sets text apart from the rest.
	last passage
	// doing is what the clock's line says.
	doing string

	// running has the start of each call that has not ended. lastCall is the one that the last line is of, if any.
	running  map[string]*a2a.Tool
	approved map[string]bool
	lastCall string

	// asking holds back the lines that would run over a question.
	asking   bool
	heldBack []func()
}

// NewScreen shows everything on a terminal. Elsewhere it shows tool calls and approvals, but no text.
func NewScreen(w io.Writer) *Screen {
	live := terminal.Is(w)
	painter := terminal.Painter(live && os.Getenv("NO_COLOR") == "")
	return &Screen{
		Details: live, canvas: canvas{w: w, live: live}, Painter: painter, markdown: markdown.Stream{Painter: painter},
		began: time.Now(), doing: "Working", running: map[string]*a2a.Tool{}, approved: map[string]bool{},
	}
}

// Shows reports whether w is the terminal on which the screen puts the answer.
func (s *Screen) Shows(w io.Writer) bool {
	if !s.live || !terminal.Is(w) {
		return false
	}
	own, errOwn := s.w.(*os.File).Stat()
	other, errOther := w.(*os.File).Stat()
	return errOwn == nil && errOther == nil && os.SameFile(own, other)
}

// flush makes the text so far final, and takes the clock away.
func (s *Screen) flush() {
	s.draw(s.markdown.End(), nil)
	s.last = nothing
}

func (s *Screen) begin(next passage) {
	if s.last != next && s.last != nothing {
		s.draw(append(s.markdown.End(), ""), nil)
	}
	s.last, s.lastCall = next, ""
}

func (s *Screen) line(painted string) {
	if s.asking {
		s.heldBack = append(s.heldBack, func() { s.line(painted) })
		return
	}
	s.begin(remarks)
	s.draw([]string{painted}, nil)
}

// Aside shows a remark on a line of its own.
func (s *Screen) Aside(remark string) { s.line(s.Paint(terminal.Dim, remark)) }

// Text implements [Presenter].
func (s *Screen) Text(text Text) {
	switch {
	case !s.live:
		return
	case s.asking:
		s.heldBack = append(s.heldBack, func() { s.Text(text) })
		return
	case text.Withdrawn:
		s.Aside("(the text above was withdrawn)")
	case text.Restart && s.last == speech:
		s.flush()
	}
	if text.Text == "" {
		return
	}
	s.begin(speech)
	s.markdown.Width, _ = s.size()
	s.draw(s.markdown.Add(text.Text), s.markdown.Draft())
	s.lastText = time.Now()
}

// tick shows that a silent turn goes on.
func (s *Screen) tick() {
	if !s.asking && time.Since(s.lastText) >= time.Second {
		s.draw(nil, append(s.markdown.Draft(), s.Paint(terminal.Dim, fmt.Sprintf("%s… %s", s.doing, time.Since(s.began).Round(time.Second)))))
	}
}

// Status implements [Presenter].
func (s *Screen) Status(state protocol.TaskState, note a2a.Note) {
	if s.doing = "Working"; state == protocol.TaskStateSubmitted {
		s.doing = "Waiting for an earlier turn"
	}
	switch {
	case note.Missed:
		s.Aside("(" + missed + ")")
	case note.Retrying != "":
		s.Aside("(retrying: " + terminal.Line(note.Retrying, len(note.Retrying)) + ")")
	case note.Notice != "":
		s.Aside("(" + terminal.Line(note.Notice, len(note.Notice)) + ")")
	case note.Tool != nil:
		s.tool(note.Tool)
	}
}

// ask shows all of the subject, behind a margin, so that none of it can pass for the question.
func (s *Screen) ask(approval a2a.Approval) {
	s.line(s.Paint(terminal.Bold, fmt.Sprintf("%s needs your approval (%s):", approval.Tool, approval.Action)))
	lines := strings.Split(approval.Subject, "\n")
	for _, line := range lines {
		look := terminal.Plain
		if approval.Action == wire.CallWrite {
			look = diffStyle(line)
		}
		s.line(s.Paint(terminal.Dim, "│ ") + s.Paint(look, line))
	}
	question, keys := "Allow?", "[y/N] "
	if len(lines) > 1 { // The first ones may have scrolled away.
		question = fmt.Sprintf("Allow all %d lines?", len(lines))
	}
	if len(approval.Always) > 0 {
		s.line(s.Paint(terminal.Dim, "a: always allow "+strings.Join(approval.Always, " and ")))
		keys = "[y/a/N] "
	}
	question += " " + keys
	s.write(s.Paint(terminal.Bold, question))
	s.asking, s.approved[approval.CallID] = true, true
}

// answered ends a question. If echoed, the terminal has ended its line.
func (s *Screen) answered(echoed bool) {
	if s.asking = false; !echoed {
		s.write("\n")
	}
	for _, show := range s.heldBack {
		show()
	}
	s.heldBack = nil
}

func (s *Screen) unasked(approval a2a.Approval) {
	s.line(s.Paint(terminal.Red, fmt.Sprintf("Refused, since there is no terminal to ask on: %s %s", approval.Tool, terminal.Line(approval.Subject, defaultWidth))))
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

// Changes names the files that a turn has changed, if any.
func (s *Screen) Changes(files []wire.ChangedFile, commands string) {
	const named = 3
	var names []string
	for _, file := range files[:min(len(files), named)] {
		names = append(names, terminal.Line(file.Path, 2*minWidth))
	}
	if len(files) > named {
		names = append(names, fmt.Sprintf("and %d more", len(files)-named))
	}
	if len(files) > 0 {
		s.Aside("Changed " + strings.Join(names, ", ") + " · " + commands)
	}
}
