package scripted

import (
	"fmt"
	"regexp"
)

const (
	demoLabel = "[scripted model] "
	demoFile  = "hello.txt"
	// echoRunes keeps the echo of a long prompt brief.
	echoRunes = 200
)

var (
	runLine   = regexp.MustCompile(`(?im)^\s*run:[ \t]*(\S.*?)\s*$`)
	wantsFile = regexp.MustCompile(`(?is)\b(create|write|make)\b.*(\bfiles?\b|\.txt\b)`)
)

// Demo is the script that answers when the user names no model. A prompt line
// "run: COMMAND" runs the command, a request for a file creates hello.txt and
// reads it back with the shell, and anything else is echoed.
func Demo(r *Request) Reply {
	if r.Compaction {
		return Say(Summary)
	}
	if line := runLine.FindStringSubmatch(r.Prompt); line != nil {
		return demonstrate(r, "I ran the command:", Bash(line[1]))
	}
	if wantsFile.MatchString(r.Prompt) {
		return demonstrate(r, "I asked for "+demoFile+" to be created, then read it with the shell:",
			Create(demoFile, "Hello from AgentHost.\n"), Bash("cat "+demoFile))
	}
	return Say(fmt.Sprintf("%sYou said: %s (earlier turns: %d)", demoLabel, brief(r.Prompt), r.EarlierTurns))
}

func demonstrate(r *Request, heading string, steps ...Reply) Reply {
	if r.Step < len(steps) {
		return steps[r.Step]
	}
	return Say(demoLabel + heading + "\n" + Report(r).Text)
}

func brief(text string) string {
	if cut := fmt.Sprintf("%.*s", echoRunes, text); cut != text {
		return cut + "…"
	}
	return text
}
