package checkpoint

import (
	"strings"
	"unicode"
)

// glob is a pattern of Git's. Unlike those of [path.Match], it is about bytes, and has "**" and named classes.
// One that is malformed matches nothing.
type glob struct {
	pattern string
	// spansAt is an offset at which "**" spans folders, as it does after a slash.
	spansAt int
}

// matches goes back only to the last "*", and then to the last "**", so no pattern takes long.
func (g glob) matches(path string) bool {
	type place struct{ pattern, path string }
	var star, span place // What follows each, and where that was last tried.
	for rest := g.pattern; rest != "" || path != ""; {
		if after := strings.TrimLeft(rest, "*"); after != rest {
			at := len(g.pattern) - len(rest)
			spans := len(rest)-len(after) > 1 && (at == 0 || at == g.spansAt || g.pattern[at-1] == '/')
			switch {
			case after == "" && (spans || !strings.Contains(path, "/")):
				return true
			case spans && strings.HasPrefix(after, "/"):
				rest, star, span = after[1:], place{}, place{after[1:], path}
			case spans && strings.HasPrefix(after, `\/`): // This slash has to be there.
				rest, star, span = after, place{after, path}, place{after[2:], path}
			default:
				rest, star = after, place{after, path}
			}
		} else if after, ok := matchByte(rest, path); ok {
			rest, path = after, path[1:]
		} else if star.path != "" && star.path[0] != '/' {
			star.path = star.path[1:]
			rest, path = star.pattern, star.path
		} else if _, span.path, ok = strings.Cut(span.path, "/"); ok {
			rest, path, star = span.pattern, span.path, place{}
		} else {
			return false
		}
	}
	return true
}

// matchByte compares the start of a pattern with a path's first byte, and returns the rest of the pattern.
func matchByte(pattern, path string) (rest string, ok bool) {
	switch {
	case pattern == "" || path == "":
		return "", false
	case pattern[0] == '?':
		return pattern[1:], path[0] != '/'
	case pattern[0] == '[':
		rest, ok = matchSet(pattern[1:], path[0])
		return rest, ok && path[0] != '/'
	}
	literal, rest := cutLiteral(pattern)
	return rest, literal == path[0]
}

// cutLiteral takes one byte, which may be escaped. If there is none it gives 0, which no path has.
func cutLiteral(pattern string) (literal byte, rest string) {
	if pattern = strings.TrimPrefix(pattern, `\`); pattern == "" {
		return 0, ""
	}
	return pattern[0], pattern[1:]
}

// matchSet takes what follows a "[", and returns what follows its "]".
func matchSet(set string, c byte) (rest string, ok bool) {
	negated := strings.HasPrefix(set, "!") || strings.HasPrefix(set, "^")
	if negated {
		set = set[1:]
	}
	for found := false; set != ""; {
		if name, after, named := cutClass(set); named {
			class := classes[name]
			if class == nil {
				break
			}
			set, found = after, found || c <= unicode.MaxASCII && class(rune(c))
		} else {
			var low, high byte
			if low, set = cutLiteral(set); strings.HasPrefix(set, "-") && !strings.HasPrefix(set, "-]") {
				high, set = cutLiteral(set[1:])
			}
			found = found || c == low || low < c && c <= high
		}
		if rest, closed := strings.CutPrefix(set, "]"); closed {
			return rest, found != negated
		}
	}
	return "", false
}

// cutClass takes a "[:name:]".
func cutClass(set string) (name, rest string, ok bool) {
	if set, ok = strings.CutPrefix(set, "[:"); ok {
		name, rest, _ = strings.Cut(set, "]")
		name, ok = strings.CutSuffix(name, ":")
	}
	return name, rest, ok
}

var classes = map[string]func(rune) bool{
	"alpha": unicode.IsLetter, "lower": unicode.IsLower, "upper": unicode.IsUpper,
	"digit": unicode.IsDigit, "cntrl": unicode.IsControl, "print": unicode.IsPrint,
	"alnum": func(c rune) bool { return unicode.In(c, unicode.Letter, unicode.Digit) },
	"punct": func(c rune) bool { return unicode.In(c, unicode.Punct, unicode.Symbol) },
	"graph": func(c rune) bool { return unicode.IsPrint(c) && c != ' ' },
	"blank": oneOf(" \t"), "space": oneOf(" \t\n\r"), "xdigit": oneOf("0123456789abcdefABCDEF"),
}

func oneOf(members string) func(rune) bool {
	return func(c rune) bool { return strings.ContainsRune(members, c) }
}
