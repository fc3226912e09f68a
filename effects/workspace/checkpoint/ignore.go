package checkpoint

import (
	"path"
	"slices"
	"strings"
)

// rule is one line of an ignore file, as gitignore(5) defines it. Git cannot be asked
// instead: it stops at a nested repository, and waits for ever on a FIFO named .gitignore.
type rule struct {
	// depth is that of the folder whose file holds the rule.
	depth int
	// pattern has a glob for each name on the way down from there, or one for a name at any depth.
	pattern                       []string
	anyDepth, foldersOnly, negate bool
}

// rules are in rising order of precedence.
type rules []rule

// toGlob rewrites what Git's globs have and Go's lack.
var toGlob = strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, "[!", "[^", "[]", `[\]`, "[-", `[\-`, "-]", `\-]`,
	"[:alpha:]", "a-zA-Z", "[:digit:]", "0-9", "[:alnum:]", "a-zA-Z0-9", "[:upper:]", "A-Z", "[:lower:]", "a-z")

// and returns the rules with those of one more file.
func (r rules) and(text string, depth int) rules {
	r = slices.Clip(r) // Sibling folders share them.
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
			line = line[:len(line)-1]
		}
		if line == "" || line[0] == '#' {
			continue
		}
		next := rule{depth: depth}
		line, next.negate = strings.CutPrefix(line, "!")
		line, next.foldersOnly = strings.CutSuffix(line, "/")
		next.anyDepth = !strings.Contains(line, "/")
		next.pattern = strings.Split(toGlob.Replace(strings.TrimPrefix(line, "/")), "/")
		r = append(r, next)
	}
	return r
}

// ignore takes a path as its names, from the top of the repository.
func (r rules) ignore(names []string, folder bool) bool {
	for _, rule := range slices.Backward(r) {
		if (folder || !rule.foldersOnly) && rule.matches(names) {
			return !rule.negate
		}
	}
	return false
}

func (r rule) matches(names []string) bool {
	if r.anyDepth {
		return glob(r.pattern[0], names[len(names)-1])
	}
	names = names[r.depth:]
	// On a mismatch, only the last "**" takes one more name, so no pattern takes long.
	p, n, retryP, retryN := 0, 0, -1, 0
	for n < len(names) {
		switch {
		case p == len(r.pattern)-1 && spans(r.pattern[p]):
			return true
		case p < len(r.pattern) && spans(r.pattern[p]):
			p++
			retryP, retryN = p, n
		case p < len(r.pattern) && glob(r.pattern[p], names[n]):
			p, n = p+1, n+1
		case retryP >= 0:
			retryN++
			p, n = retryP, retryN
		default:
			return false
		}
	}
	return p == len(r.pattern)
}

// spans reports whether a glob is "**", which stands for any number of names.
func spans(glob string) bool { return len(glob) > 1 && strings.Trim(glob, "*") == "" }

func glob(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // To Git, too, a malformed pattern matches nothing.
	return matched
}
