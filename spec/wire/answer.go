package wire

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// MaxPlainAnswerUnits is the longest answer that Agentweaver's Orchestrator takes, in UTF-16 units.
const MaxPlainAnswerUnits = 16_000

// PlainAnswer returns an answer that Agentweaver's Orchestrator takes: not blank, within [MaxPlainAnswerUnits],
// and with no control character but tab, CR and LF. Whatever it changes, it shows in the text.
func PlainAnswer(answer string) string {
	if strings.TrimSpace(answer) == "" {
		return "[The model ended the turn without an answer.]"
	}
	answer = strings.Map(visible, answer)
	length := utf16Length(answer)
	if length <= MaxPlainAnswerUnits {
		return answer
	}
	note := fmt.Sprintf("\n\n[The answer is cut here: it has %d characters, and Orchestrator takes %d. The session still has all of it, so ask for the rest.]",
		length, MaxPlainAnswerUnits)
	room := MaxPlainAnswerUnits - len(note)
	end := strings.IndexFunc(answer, func(r rune) bool {
		room -= utf16.RuneLen(r)
		return room < 0
	})
	return answer[:end] + note
}

func forbiddenControl(r rune) bool {
	return unicode.IsControl(r) && r != '\t' && r != '\r' && r != '\n'
}

// visible replaces a forbidden control character by its picture, such as ␛, where Unicode has one.
func visible(r rune) rune {
	switch {
	case !forbiddenControl(r):
		return r
	case r < ' ':
		return '␀' + r
	default:
		return unicode.ReplacementChar
	}
}
