package model

import (
	"fmt"
	"regexp"
	"strings"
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
	// The runtime's create tool takes absolute paths only.
	workingDirectory = regexp.MustCompile(`Current working directory: (.*)`)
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
			Create(inWorkspace(r, demoFile), "Hello from AgentHost.\n"), Bash("cat "+demoFile))
	}
	return Say(fmt.Sprintf("%sYou said: %s (earlier turns: %d)", demoLabel, brief(r.Prompt), r.EarlierTurns))
}

func demonstrate(r *Request, heading string, steps ...Reply) Reply {
	if r.Step < len(steps) {
		return steps[r.Step]
	}
	return Say(demoLabel + heading + "\n" + Report(r).Text)
}

func inWorkspace(r *Request, name string) string {
	if found := workingDirectory.FindStringSubmatch(strings.Join(r.Texts(System), "\n")); found != nil {
		return found[1] + "/" + name
	}
	return name
}

func brief(text string) string {
	if cut := fmt.Sprintf("%.*s", echoRunes, text); cut != text {
		return cut + "…"
	}
	return text
}
