package rules

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// word is one word of a command, without its quotes.
type word struct {
	// text has a mark for each part that the shell fills in.
	text glob
	// known is false if such a part is more than a pattern of file names.
	known bool
	// splits says that it may become any number of words.
	splits bool
}

func (w word) String() string { return string(w.text) }

func (w word) isPlain() bool { return !slices.ContainsFunc(w.text, isWild) }

func (w word) isOption() bool { return len(w.text) > 0 && w.text[0] == '-' }

var unknownWords = word{text: glob{anything}, splits: true}

func readWord(source *syntax.Word) word {
	if hasBraces(*source) {
		return unknownWords
	}
	w := word{known: true}
	for _, part := range source.Parts {
		w.add(part, false)
	}
	if lit, ok := source.Parts[0].(*syntax.Lit); ok && strings.HasPrefix(lit.Value, "~") {
		w.text[0], w.known = inWord, false
	}
	return w
}

// maxBraces keeps SplitBraces quick, whose cost is the square of their number.
const maxBraces = 256

// hasBraces reports whether the shell may make several words of one, as of a{b,c}.
func hasBraces(w syntax.Word) bool {
	opened := 0
	for _, part := range w.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			opened += strings.Count(lit.Value, "{")
		}
	}
	return opened > maxBraces || syntax.SplitBraces(&w) && slices.ContainsFunc(w.Parts, func(part syntax.WordPart) bool {
		_, is := part.(*syntax.BraceExp)
		return is
	})
}

func (w *word) add(part syntax.WordPart, quoted bool) {
	switch part := part.(type) {
	case *syntax.Lit:
		w.addLiteral(part.Value, quoted)
	case *syntax.SglQuoted:
		value := part.Value
		if part.Dollar {
			// Only an expansion can fail. With nil for its Config, all goroutines would share one buffer.
			value, _ = expand.Literal(new(expand.Config), &syntax.Word{Parts: []syntax.WordPart{part}})
		}
		w.text = append(w.text, glob(value)...)
	case *syntax.DblQuoted:
		for _, inner := range part.Parts {
			w.add(inner, true)
		}
	default:
		parameter, _ := part.(*syntax.ParamExp)
		list := parameter != nil && (parameter.Index != nil || parameter.Names != 0 || parameter.Param != nil && parameter.Param.Value == "@")
		if w.known = false; quoted && !list {
			w.text = append(w.text, inWord)
		} else {
			w.text, w.splits = append(w.text, anything), true
		}
	}
}

func (w *word) addLiteral(value string, quoted bool) {
	chars := []rune(value)
	for i := 0; i < len(chars); i++ {
		c := chars[i]
		switch end := slices.Index(chars[i:min(len(chars), i+maxClass)], ']'); {
		case c == '\\' && i+1 < len(chars) && (!quoted || strings.ContainsRune("$`\"\\", chars[i+1])):
			i++
			c = chars[i]
		case quoted:
		case c == '*', c == '?':
			c = inWord
		case c == '[' && end > 1:
			c, i = inWord, i+end
		}
		w.text = append(w.text, c)
	}
}

// maxClass is the longest [class] that is taken for one.
const maxClass = 64

// join returns the text of a command.
func join(words []word) (g glob) {
	for _, w := range words {
		if w.splits && !slices.ContainsFunc(w.text, func(c rune) bool { return c != anything }) {
			g = append(g, anything) // It may be no word at all.
		} else {
			g = append(g, enclosed(w.text)...)
		}
	}
	return g
}
