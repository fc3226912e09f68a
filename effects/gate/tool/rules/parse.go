package rules

import (
	"errors"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxFrames is enough for brackets that are nested some hundreds deep.
const maxFrames = 4096

func parseShell(text string) (*syntax.File, error) {
	return syntax.NewParser().Parse(shallowReader{strings.NewReader(text)}, "")
}

// shallowReader fails once its caller has recursed too far. The parser
// has no limit of its own, and a stack that overflows ends the process.
type shallowReader struct{ text io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("nested too deeply")
	}
	return r.text.Read(p)
}
