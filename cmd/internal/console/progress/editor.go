package progress

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	prompt = "> "
	// lineBreak stands for one in a pasted text, which is edited as a single line.
	lineBreak            = "␤"
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"

	ctrlC = 3
	// clearKey takes the place of Ctrl-C, at which the library would give up whatever the line holds.
	clearKey = 7
	// fullLine is the one length, in characters, at which the library drops a typed key.
	fullLine = 4096
)

// editor is x/term's line editor, with three changes: a paste of many lines is
// one message, a long line loses nothing, and Ctrl-C clears a line before it leaves.
type editor struct {
	io.Writer
	keys     *bufio.Reader
	terminal *term.Terminal

	recent                   string // the last few bytes, to find a paste's brackets in
	pasting, warned, leaving bool
}

func newEditor(keys *bufio.Reader, out io.Writer) *editor {
	e := &editor{Writer: out, keys: keys}
	e.terminal = term.NewTerminal(e, prompt)
	e.terminal.AutoCompleteCallback = e.press
	return e
}

// press warns before it leaves, since a Ctrl-C meant for a turn may come just after it.
func (e *editor) press(line string, position int, key rune) (newLine string, newPosition int, handled bool) {
	wantsOut := key == clearKey && line == ""
	e.leaving, e.warned = wantsOut && e.warned, wantsOut
	if wantsOut && !e.leaving {
		_, _ = io.WriteString(e.terminal, "(Ctrl-C again, or Ctrl-D, leaves)\n")
	}
	if key >= ' ' && utf8.ValidRune(key) && utf8.RuneCountInString(line) == fullLine {
		return line[:position] + string(key) + line[position:], position + utf8.RuneLen(key), true
	}
	return "", 0, key == clearKey
}

func (e *editor) read(width, height int) (string, error) {
	e.warned = false
	if width > 0 {
		_ = e.terminal.SetSize(width, height)
	}
	e.terminal.SetBracketedPasteMode(true)
	defer e.terminal.SetBracketedPasteMode(false)
	line, err := e.terminal.ReadLine()
	if err != nil && !errors.Is(err, term.ErrPasteIndicator) {
		_, _ = io.WriteString(e, "\r\n")
		return "", err
	}
	return strings.ReplaceAll(line, lineBreak, "\n"), nil
}

// Read gives the library a key at a time, so that it holds none back from the next reader.
func (e *editor) Read(buffer []byte) (int, error) {
	if e.leaving {
		return 0, io.EOF
	}
	key, err := e.keys.ReadByte()
	if err != nil {
		return 0, err
	}
	e.recent = e.recent[max(len(e.recent)-len(pasteStart), 0):] + string([]byte{key})
	e.pasting = strings.HasSuffix(e.recent, pasteStart) || e.pasting && !strings.HasSuffix(e.recent, pasteEnd)
	switch {
	case e.pasting && strings.HasSuffix(e.recent, "\r\n"):
		return 0, nil
	case e.pasting && (key == '\r' || key == '\n'):
		return copy(buffer, lineBreak), nil
	case key == ctrlC:
		key = clearKey
	}
	buffer[0] = key
	return 1, nil
}
