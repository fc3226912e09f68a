package wire

import (
	"fmt"
	"strings"
)

// Result says in a few words what became of the call.
func (r CallRecord) Result() string {
	switch {
	case r.ExitStatus != nil:
		return fmt.Sprintf("%s, exit status %d", r.Outcome, *r.ExitStatus)
	case r.Outcome == CallAsking:
		return "not run"
	default:
		return string(r.Outcome)
	}
}

// Decision says who decided on the call, and how.
func (r CallRecord) Decision() string {
	if r.Outcome == CallAsking {
		return "put to a person by the rule " + r.Rule + ", and not answered"
	}
	text := "allowed by "
	if r.Outcome == CallRefused {
		text = "refused by "
	}
	switch r.DecidedBy {
	case ByRule:
		return text + "the rule " + r.Rule
	case ByPerson:
		text += strings.TrimSpace("a person " + r.Person)
	default:
		text += "the " + string(r.DecidedBy)
	}
	if r.Rule != "" {
		text += " (rule " + r.Rule + ")"
	}
	if r.Reason != "" {
		text += ": " + r.Reason
	}
	return text
}

// Summary is one line on the call and its result.
func (r CallRecord) Summary() string {
	subject := r.Subject
	if r.Action == CallWrite && !strings.HasPrefix(subject, "***") {
		subject, _, _ = strings.Cut(subject, "\n") // The path, without the diff.
	}
	return fmt.Sprintf("%.64s %.200q: %s", r.Tool, subject, r.Result())
}

// Abridge returns text as valid UTF-8 of at most [MaxCallTextBytes], which keeps its start and its end.
func Abridge(text string) string {
	const gap = "\n[…]\n"
	const half = (MaxCallTextBytes - len(gap)) / 2
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= MaxCallTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}
