package rules

import "slices"

// glob is a set of texts: characters, and these marks. A pattern is one, and so is a command
// whose words are not all known. Each word of a command and each name in a path is
// enclosed, so that a space or a slash in it cannot pass for the end of it.
type glob []rune

const (
	opening rune = -1 - iota
	closing
	// inWord stands for any characters of one word, and anything for any at all.
	inWord
	anything
)

// wildcards reads each * of a text as the mark.
func wildcards(text string, mark rune) glob {
	g := glob(text)
	for i, c := range g {
		if c == '*' {
			g[i] = mark
		}
	}
	return g
}

func enclosed(g glob) glob { return slices.Concat(glob{opening}, g, glob{closing}) }

func isWild(c rune) bool { return c <= inWord }

// takes reports whether c is a mark that can stand for all that other does.
func takes(c, other rune) bool {
	return c == anything || c == inWord && (other >= 0 || other == inWord)
}

// covers reports whether every text of other is one of g.
func (g glob) covers(other glob) bool { return g.align(other, false) }

// meets reports whether any text of other is one of g.
func (g glob) meets(other glob) bool { return g.align(other, true) }

// align walks both to their ends. If mutual, the marks of other may stand for characters of g too.
func (g glob) align(other glob, mutual bool) bool {
	// row[i] says that g[:i] can be aligned with what has been read of other.
	row, next := make([]bool, len(g)+1), make([]bool, len(g)+1)
	row[0] = true
	for j := 0; ; j++ {
		stretches := mutual && j < len(other) && isWild(other[j])
		for i, c := range g {
			row[i+1] = row[i+1] || row[i] && (isWild(c) || stretches && takes(other[j], c))
		}
		if j == len(other) || !slices.Contains(row, true) {
			return row[len(g)]
		}
		clear(next)
		for i, reached := range row {
			switch {
			case !reached:
			case stretches, i < len(g) && takes(g[i], other[j]):
				next[i] = true
			case i < len(g) && g[i] == other[j]:
				next[i+1] = true
			}
		}
		row, next = next, row
	}
}
