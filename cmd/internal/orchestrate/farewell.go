package orchestrate

import (
	"errors"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

// Farewell finds in the end of a host's log the message that it ended with, under its code if it has one, or else its last line.
func Farewell(log string) error {
	const prefix = "\nagenthost: "
	text := "\n" + strings.TrimSpace(log)
	start := strings.LastIndex(text, prefix)
	if start < 0 {
		return errors.New(text[strings.LastIndexByte(text, '\n')+1:])
	}
	message := text[start+len(prefix):]
	if code, detail, _ := strings.Cut(message, ": "); slices.Contains(wire.Codes(), wire.Code(code)) {
		return &wire.Error{Code: wire.Code(code), Detail: detail}
	}
	return errors.New(message)
}
