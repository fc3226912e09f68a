package markdown

import (
	"regexp"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func render(s Stream, chunks ...string) string {
	var rows []string
	for _, chunk := range chunks {
		rows = append(rows, s.Add(chunk)...)
		s.Draft()
	}
	return strings.Join(append(rows, s.End()...), "\n")
}

func TestLayout(t *testing.T) {
	for text, want := range map[string]string{
		"**bold**, *it* and `a*b*c`\r\n":                           "bold, it and `a*b*c`",
		"__init__.py, 2 * 3 * 4, \\*":                              "__init__.py, 2 * 3 * 4, *",
		"[here](http://a.b) <!-- x -->":                            "here (http://a.b) <!-- x -->",
		"&#27;[2J\n[a]: http://hidden":                             "&#27;[2J\n[a]: http://hidden",
		"- one two three four five six seven\n  10. next":          "• one two three four five six\n  seven\n  10. next",
		"> a quote that is wider than the screen":                  "│ a quote that is wider than\n│ the screen",
		"````md\n```\n- *kept*\tas it is, however wide\n````\n*x*": "````md\n```\n- *kept*\tas it is, however wide\n````\nx",
		"| a | b |\n|---|:-:|\n| 日本語 | x \\| y |\nend":             "a       b\n──────  ─────\n日本語  x | y\nend",
		"| key | some words that do not fit one row |\n| k | v":    "key  some words that do not\n     fit one row\nk    v",
	} {
		must.Equal(t, text, render(Stream{Width: 30}, text), want)
	}
}

func TestStyles(t *testing.T) {
	must.Equal(t, "the rows", render(Stream{Painter: true, Width: 30}, "# Top\n**a `b`**"), "\x1b[1;4mTop\x1b[0m\n\x1b[1ma\x1b[0m \x1b[1;36mb\x1b[0m")
}

func TestAnyTextKeepsItsLettersAndStaysText(t *testing.T) {
	ownStyle := regexp.MustCompile("\x1b\\[[0-9;]+m")
	pieces := rapid.SampledFrom([]string{
		"word", " ", "\n", "\r\n", "\r", "\t", "*", "**", "`", "```", "|", "|-|", "\\", "[", "](", ")", "![", `"`, "<", "# ", "- ", "> ", "日",
		"\x1b[2J", "\x1b]0;\a", "\u009b", "&#27;", "\u202e",
	})
	letters := func(text string) string {
		return strings.Map(func(r rune) rune { return map[bool]rune{true: r, false: -1}[unicode.IsLetter(r)] }, text)
	}
	rapid.Check(t, func(t *rapid.T) {
		chunks := rapid.SliceOfN(pieces, 0, 40).Draw(t, "chunks")
		s, text := Stream{Painter: true, Width: 1000}, strings.Join(chunks, "")
		whole := render(s, text)
		if streamed := render(s, chunks...); streamed != whole {
			t.Fatalf("streamed: %q, whole: %q", streamed, whole)
		}
		shown := ownStyle.ReplaceAllString(whole, "")
		if strings.ContainsAny(shown, "\x1b\a\r\u009b\u202e") || letters(shown) != letters(text) {
			t.Fatalf("%q was shown as %q", text, shown)
		}
	})
}

func BenchmarkStream(b *testing.B) {
	words := strings.SplitAfter(strings.Repeat("- A **point** about `code`, "+strings.Repeat("and more words ", 20)+"\n", 100), " ")
	for b.Loop() {
		render(Stream{Painter: true, Width: 100}, words...)
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(words)), "µs/chunk")
}
