package progress

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
)

const (
	prompt, promptForMore = "> ", "… "
	// lineBreak stands for one in a pasted or recalled text, which is edited as a single line.
	lineBreak            = "␤"
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"

	ctrlC, escape = 3, 27
	// clearKey takes the place of Ctrl-C, at which the library would give up whatever the line holds.
	clearKey = 7
	// fullLine is the one length, in characters, at which the library drops a typed key.
	fullLine = 4096
)

// lineEnd is why the library was told that a line is over.
type lineEnd int

const (
	entered   lineEnd = iota
	continued         // Alt-Enter
	dropped           // Ctrl-C, in a message of several lines
	left              // Ctrl-C, twice on an empty line
)

// editor is x/term's line editor, with three changes: a message may have
// many lines, a long line loses nothing, and Ctrl-C clears it before it leaves.
// The library takes every character to be one column wide, so its cursor drifts in Chinese or emoji.
type editor struct {
	io.Writer
	keys     *bufio.Reader
	terminal *term.Terminal
	// commands are completed by Tab.
	commands []string

	// lines are those of the message before the one that is being edited.
	lines           []string
	end             lineEnd
	recent          string // the last few bytes, to find a paste's brackets in
	pasting, warned bool
}

func newEditor(keys *bufio.Reader, out io.Writer) *editor {
	e := &editor{Writer: out, keys: keys}
	e.terminal = term.NewTerminal(e, prompt)
	e.terminal.AutoCompleteCallback = e.press
	return e
}

// recall gives the library whole messages, and keeps it from adding single lines.
type recall struct{ history *History }

func (recall) Add(string) {}
func (r recall) Len() int { return len(r.history.messages) }
func (r recall) At(i int) string {
	return strings.ReplaceAll(terminal.Clean(r.history.messages[i]), "\n", lineBreak)
}

// press warns before it leaves, since a Ctrl-C meant for a turn may come just after it.
func (e *editor) press(line string, position int, key rune) (newLine string, newPosition int, handled bool) {
	wantsOut := key == clearKey && line == ""
	if wantsOut && e.warned {
		e.end = left
	} else if wantsOut {
		_, _ = io.WriteString(e.terminal, "(Ctrl-C again, or Ctrl-D, leaves)\n")
	}
	switch e.warned = wantsOut; {
	case key == '\t':
		line = e.complete(line)
		return line, len(line), strings.HasPrefix(line, "/")
	case key >= ' ' && utf8.ValidRune(key) && utf8.RuneCountInString(line) == fullLine:
		return line[:position] + string(key) + line[position:], position + utf8.RuneLen(key), true
	}
	return "", 0, key == clearKey
}

func (e *editor) complete(line string) string {
	matches := slices.DeleteFunc(slices.Clone(e.commands), func(command string) bool { return !strings.HasPrefix(command, line) })
	switch {
	case line == "" || len(matches) == 0:
	case len(matches) == 1:
		return matches[0]
	default:
		_, _ = io.WriteString(e.terminal, strings.Join(matches, "  ")+"\n")
	}
	return line
}

func (e *editor) read(width, height int) (string, error) {
	if width > 0 {
		_ = e.terminal.SetSize(width, height)
	}
	e.terminal.SetBracketedPasteMode(true)
	defer e.terminal.SetBracketedPasteMode(false)
	for e.lines, e.warned = nil, false; ; {
		e.end = entered
		if e.terminal.SetPrompt(prompt); len(e.lines) > 0 {
			e.terminal.SetPrompt(promptForMore)
		}
		line, err := e.terminal.ReadLine()
		if err != nil && !errors.Is(err, term.ErrPasteIndicator) {
			_, _ = io.WriteString(e, "\r\n")
			return "", err
		}
		switch shorter, backslash := strings.CutSuffix(line, `\`); {
		case e.end == dropped:
			e.lines = nil
		case e.end == continued:
			e.lines = append(e.lines, line)
		case backslash:
			e.lines = append(e.lines, shorter)
		default:
			return strings.ReplaceAll(strings.Join(append(e.lines, line), "\n"), lineBreak, "\n"), nil
		}
	}
}

// Read gives the library a key at a time, so that it holds none back from the next reader.
func (e *editor) Read(buffer []byte) (int, error) {
	if e.end == left {
		return 0, io.EOF
	}
	key, err := e.keys.ReadByte()
	if err != nil {
		return 0, err
	}
	e.recent = e.recent[max(len(e.recent)-len(pasteStart), 0):] + string([]byte{key})
	e.pasting = strings.HasSuffix(e.recent, pasteStart) || e.pasting && !strings.HasSuffix(e.recent, pasteEnd)
	introduced := strings.HasSuffix(e.recent, string([]byte{escape, key}))
	switch {
	case key == escape, e.pasting && strings.HasSuffix(e.recent, "\r\n"):
		return 0, nil // After Esc by itself, the library would swallow keys up to the next letter.
	case introduced && (key == '[' || key == 'O'):
		return copy(buffer, []byte{escape, '['}), nil
	case e.pasting && (key == '\r' || key == '\n'):
		return copy(buffer, lineBreak), nil
	case introduced && key == '\r':
		e.end = continued
	case key == ctrlC && len(e.lines) > 0:
		e.end, key = dropped, '\r'
	case key == ctrlC:
		key = clearKey
	}
	buffer[0] = key
	return 1, nil
}
