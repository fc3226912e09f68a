package rules

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agenthost/agenthost/spec/wire"
)

// maxNesting is how far a script that is given to a shell is followed, and one that this gives to another.
const maxNesting = 4

var unknownCommand = deed{action: wire.CallShell, text: glob{anything}}

func parseShell(text string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(text), "")
}

// commandPattern compiles the words of one command. An unquoted * stands for anything, further words too.
func commandPattern(pattern string) (glob, error) {
	file, err := parseShell(pattern)
	if err != nil {
		return nil, fmt.Errorf("the pattern must read as a shell command: %w", err)
	}
	errCompound := errors.New("a pattern is one command, with no list, pipe, redirection or $; each command of a call is judged by itself")
	if len(file.Stmts) != 1 || len(file.Stmts[0].Redirs) > 0 || file.Stmts[0].Background {
		return nil, errCompound
	}
	words := wordsOf(file.Stmts[0].Cmd)
	for i, w := range words {
		if !w.known {
			return nil, errCompound
		}
		for j, c := range w.text {
			if c == inWord {
				w.text[j], words[i].splits = anything, true
			}
		}
	}
	if len(words) == 0 {
		return nil, errCompound
	}
	return join(words), nil
}

// wordsOf returns a simple command's assignments and words, or nothing for any other node.
func wordsOf(node syntax.Node) (words []word) {
	switch node := node.(type) {
	case *syntax.CallExpr:
		words = assignments(node.Assigns)
		for _, arg := range node.Args {
			words = append(words, readWord(arg))
		}
	case *syntax.DeclClause:
		words = append([]word{{text: glob(node.Variant.Value), known: true}}, assignments(node.Args)...)
	}
	return words
}

func assignments(assigns []*syntax.Assign) (words []word) {
	for _, a := range assigns {
		w := word{known: a.Array == nil && a.Index == nil}
		if a.Value != nil {
			w = readWord(a.Value)
		}
		switch {
		case a.Name == nil:
		case a.Naked:
			w.text = glob(a.Name.Value)
		default: // The shell does not split a value.
			w.text, w.splits = slices.Concat(glob(a.Name.Value+"="), w.text), false
			for i, c := range w.text {
				w.text[i] = max(c, inWord)
			}
		}
		words = append(words, w)
	}
	return words
}

// script is what has been read of one call of the shell.
type script struct {
	deeds []deed
	// files are the targets of redirections, and moves says that a command changes the folder that they are relative to.
	files []redirection
	moves bool
}

type redirection struct {
	action wire.CallAction
	path   word
}

// shellDeeds lists each command of a script and each file that it redirects, wherever they stand.
func shellDeeds(workspace, text string) []deed {
	var s script
	s.read(text, 0)
	for _, file := range s.files {
		switch path := file.path.String(); {
		case !file.path.isPlain():
			s.deeds = append(s.deeds, deed{action: file.action, text: pathEnding(file.path)})
		case slices.Contains([]string{"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}, path):
		case s.moves && !filepath.IsAbs(path):
			s.deeds = append(s.deeds, deed{action: file.action, text: pathEnding(file.path)})
		default:
			s.deeds = append(s.deeds, pathDeeds(file.action, workspace, path)...)
		}
	}
	return s.deeds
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

func (s *script) read(text string, depth int) {
	file, err := parseShell(text)
	if err != nil || depth > maxNesting {
		s.deeds = append(s.deeds, unknownCommand)
		return
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			s.command(wordsOf(node), len(node.Assigns), depth)
		case *syntax.DeclClause:
			s.command(wordsOf(node), 0, depth)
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
func (s *script) command(words []word, assigned, depth int) {
	d := deed{action: wire.CallShell, text: join(words), known: !slices.ContainsFunc(words, func(w word) bool { return !w.known })}
	d.offer = offerCommand(words)
	runs := programsRun(words[assigned:])
	for _, run := range runs {
		d.aliases = append(d.aliases, readings(run)...)
	}
	s.deeds = append(s.deeds, d)
	for _, run := range runs {
		s.moves = s.moves || slices.Contains([]string{"cd", "pushd", "popd"}, program(run))
		if inner, has := scriptGiven(run); has && inner.isPlain() {
			s.read(inner.String(), depth+1)
		} else if has {
			s.deeds = append(s.deeds, unknownCommand)
		}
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
	case isPipe, descriptor:
	case r.Op == syntax.RdrIn, r.Op == syntax.DplIn:
		s.files = append(s.files, redirection{wire.CallRead, target})
	default:
		s.files = append(s.files, redirection{wire.CallWrite, target})
	}
}
