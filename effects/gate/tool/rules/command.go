package rules

import (
	"errors"
	"fmt"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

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
