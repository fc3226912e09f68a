package checkpoint

import (
	"slices"
	"strings"
)

// rule is one line of an ignore file, as gitignore(5) defines it. Git cannot be asked
// instead: it stops at a nested repository, and waits for ever on a FIFO named .gitignore.
type rule struct {
	// base is the length of the path of the folder whose file holds the rule, with its slash.
	base int
	// glob is for the path from there, or for a name at any depth.
	glob                          glob
	anyDepth, foldersOnly, negate bool
}

// rules are in rising order of precedence.
type rules []rule

// and returns the rules with those of one more file.
func (r rules) and(text string, base int) rules {
	r = slices.Clip(r) // Sibling folders share them.
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line, _, _ = strings.Cut(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), "\x00")
		if line = trimSpaces(line); line == "" || line[0] == '#' {
			continue
		}
		next := rule{base: base}
		line, next.negate = strings.CutPrefix(line, "!")
		line, next.foldersOnly = strings.CutSuffix(line, "/")
		next.anyDepth = !strings.Contains(line, "/")
		next.glob.pattern = strings.TrimPrefix(line, "/")
		// Git before 2.52 lets "a**/b" span folders, and later ones do not. What either would keep is recorded.
		if next.negate && !next.anyDepth {
			next.glob.spansAt = strings.IndexAny(next.glob.pattern, `*?[\`)
		}
		r = append(r, next)
	}
	return r
}

// trimSpaces drops those at the end, but for one that is escaped.
func trimSpaces(line string) string {
	bare := strings.TrimRight(line, " ")
	backslashes := len(bare) - len(strings.TrimRight(bare, `\`))
	return line[:min(len(line), len(bare)+backslashes%2)]
}

// ignore takes a path from the top of the repository.
func (r rules) ignore(path string, folder bool) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for _, rule := range slices.Backward(r) {
		subject := path[rule.base:]
		if rule.anyDepth {
			subject = name
		}
		if (folder || !rule.foldersOnly) && rule.glob.matches(subject) {
			return !rule.negate
		}
	}
	return false
}
