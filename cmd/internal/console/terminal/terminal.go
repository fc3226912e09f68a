// Package terminal keeps text that a model or a tool wrote from acting on a terminal.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Is reports whether w is a terminal.
func Is(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Clean returns text with nothing in it that a terminal would obey. Line feeds
// and tabs stay, and CRLF becomes a line feed. Every other control becomes a visible
// symbol rather than vanishing, so that a command shown for approval hides
// nothing. It keeps no state, so a stream can be cleaned piece by piece.
func Clean(text string) string {
	return strings.Map(visible, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Line is like [Clean], but gives one line of at most limit characters.
func Line(text string, limit int) string {
	var line []rune
	for word := range strings.FieldsSeq(text) {
		if len(line) > 0 {
			line = append(line, ' ')
		}
		for _, r := range word {
			if line = append(line, visible(r)); len(line) > limit {
				return string(line[:limit-1]) + "…"
			}
		}
	}
	return string(line)
}

// EscapeJSON returns the same JSON, with escapes for the controls that JSON allows to stand bare.
func EscapeJSON(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r >= unicode.MaxASCII && visible(r) != r {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func visible(r rune) rune {
	const controlPictures, deletePicture = '␀', '␡'
	switch {
	case r == '\n' || r == '\t':
		return r
	case r < ' ':
		return controlPictures + r
	case r == unicode.MaxASCII:
		return deletePicture
	case unicode.IsControl(r), reorders(r):
		return unicode.ReplacementChar
	}
	return r
}

// reorders reports whether r overrides or isolates the direction of the text after it.
func reorders(r rune) bool {
	return '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
}
