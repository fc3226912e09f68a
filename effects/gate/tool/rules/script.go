package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// maxEffort bounds the reading of one call, in characters. It is enough for the largest input, or a few thousand commands.
	maxEffort = 4 * wire.MaxCallInputBytes
	// stepEffort is what each node and each reading costs beside its text.
	stepEffort = 64
	// maxFolders is how many places a script's cd commands are followed to.
	maxFolders = 16
)

var (
	unknownCommand = deed{action: wire.CallShell, text: glob{anything}}
	// unreadScript is all that a script may do, of which nothing is known.
	unreadScript = []deed{unknownCommand, {action: wire.CallWrite, text: glob{anything}}, {action: wire.CallRead, text: glob{anything}}}

	streams = []string{"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}
)

// script is what has been read of one call of the shell.
type script struct {
	workspace    string
	deeds        []deed
	redirections []redirection
	// folders are those that a relative path may start from, or nil if it could be any.
	folders []string
	effort  int
}

type redirection struct {
	action wire.CallAction
	path   word
}

// shellDeeds lists each command of a script and each file that it redirects, wherever they stand.
// Every call has a new shell, which starts in the workspace.
func shellDeeds(workspace, text string) []deed {
	s := script{workspace: workspace, folders: []string{workspace}}
	s.read(text)
	for _, r := range s.redirections {
		s.open(r)
	}
	if s.effort > maxEffort {
		return slices.Concat(s.deeds, unreadScript)
	}
	return s.deeds
}

// afford counts a step over that many characters, and reports whether the reading goes on.
func (s *script) afford(characters int) bool {
	s.effort += stepEffort + characters
	return s.effort <= maxEffort
}

func (s *script) read(text string) {
	if !s.afford(len(text)) {
		return
	}
	file, err := parseShell(text)
	if err != nil {
		s.deeds = append(s.deeds, unreadScript...) // The shell runs the lines before an error.
		return
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil || !s.afford(0) {
			return false
		}
		switch node := node.(type) {
		case *syntax.CallExpr:
			s.command(wordsOf(node), len(node.Assigns))
		case *syntax.DeclClause:
			s.command(wordsOf(node), 0)
		case *syntax.Redirect:
			s.redirect(node)
		case *syntax.ArithmCmd, *syntax.LetClause, *syntax.TestClause, *syntax.ForClause, *syntax.FuncDecl:
			// They run no program, but can change what the next name means.
			s.deeds = append(s.deeds, deed{action: wire.CallShell})
		}
		return true
	})
}

// command takes the words of one, of which the first are assignments.
func (s *script) command(words []word, assigned int) {
	known := !slices.ContainsFunc(words, func(w word) bool { return !w.known })
	s.deeds = append(s.deeds, deed{action: wire.CallShell, text: join(words), known: known, offer: offerCommand(words)})
	if len(words) > assigned {
		s.run(len(s.deeds)-1, words[assigned:])
	}
}

// run adds the readings of a program to the deed at an index, and follows what the program runs in turn.
func (s *script) run(index int, words []word) {
	for reading := range readings(words) {
		if !s.afford(len(reading)) {
			return
		}
		s.deeds[index].aliases = append(s.deeds[index].aliases, reading)
	}
	if name := program(words); name == "cd" || name == "pushd" {
		s.move(words[1:])
	}
	if inner, has := scriptGiven(words); has && inner.isPlain() {
		s.read(inner.String())
	} else if has {
		s.deeds = append(s.deeds, unknownCommand)
	}
	for _, launched := range launches(words) {
		if s.afford(0) {
			s.run(index, launched)
		}
	}
}

// move keeps the earlier folders too, since a cd may fail, or stand in a subshell.
func (s *script) move(operands []word) {
	if len(operands) != 1 || !operands[0].isPlain() || operands[0].isOption() {
		s.folders = nil
		return
	}
	for _, from := range s.folders {
		if to := filepath.Clean(absolute(from, operands[0].String())); !slices.Contains(s.folders, to) {
			s.folders = append(s.folders, to)
		}
	}
	if len(s.folders) > maxFolders {
		s.folders = nil
	}
}

func (s *script) redirect(r *syntax.Redirect) {
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc {
		return
	}
	target := readWord(r.Word)
	_, isPipe := r.Word.Parts[0].(*syntax.ProcSubst)
	descriptor := (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && strings.Trim(target.String(), "0123456789-") == ""
	switch {
	case isPipe, descriptor, slices.Contains(streams, target.String()):
	case r.Op == syntax.RdrIn, r.Op == syntax.DplIn:
		s.redirections = append(s.redirections, redirection{wire.CallRead, target})
	default:
		s.redirections = append(s.redirections, redirection{wire.CallWrite, target})
	}
}

// open adds the files that a redirection may mean.
func (s *script) open(r redirection) {
	path, folders := r.path.String(), s.folders
	if filepath.IsAbs(path) {
		folders = []string{"/"}
	}
	if !r.path.isPlain() || folders == nil {
		s.deeds = append(s.deeds, deed{action: r.action, text: pathEnding(r.path)})
		return
	}
	for _, folder := range folders {
		if s.afford(len(folder) + len(path)) {
			s.deeds = append(s.deeds, pathDeeds(r.action, s.workspace, absolute(folder, path))...)
		}
	}
}

// pathEnding is any path that ends as this one does.
func pathEnding(path word) glob {
	start := 0
	for i, c := range path.text {
		if c == '/' {
			start = i + 1
		} else if isWild(c) {
			start = i
		}
	}
	return slices.Concat(glob{anything}, enclosed(path.text[start:]))
}
