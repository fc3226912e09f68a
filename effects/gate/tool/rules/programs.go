package rules

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file has what the rules know of particular programs. It widens a deny or an ask, and never an allow.

var (
	// launchers run the command that follows their own options.
	launchers = []string{"builtin", "command", "doas", "env", "exec", "ionice", "nice", "nohup", "setsid", "stdbuf", "sudo", "time", "timeout", "watch", "xargs"}
	shells    = []string{"ash", "bash", "dash", "ksh", "sh", "zsh"}
	// toolboxes are programs whose first argument says what they do.
	toolboxes = []string{"bun", "cargo", "deno", "docker", "dotnet", "gh", "git", "go", "gradle", "kubectl", "make", "mvn", "npm", "pip", "pnpm", "poetry", "uv", "yarn"}

	launcherOperand = regexp.MustCompile(`^([0-9.]+[smhd]?$|\w+=)`)
	subcommand      = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

// program is the name of what a command runs, without its folder.
func program(words []word) string { return string(baseName(words[0].text)) }

func baseName(path glob) glob {
	for i, c := range slices.Backward(path) {
		if c == '/' {
			return path[i+1:]
		}
	}
	return path
}

// launches returns the commands that a program may run for its caller.
func launches(words []word) [][]word {
	switch name := program(words); {
	case name == "find":
		return foundRuns(words)
	case name == "xargs":
		return slices.DeleteFunc(pastOptions(append(slices.Clip(words), unknownWords), true), func(rest []word) bool { return len(rest) == 1 })
	case name == "command" && len(words) > 1 && strings.EqualFold(words[1].String(), "-v"): // It only looks the name up.
	case slices.Contains(launchers, name):
		return pastOptions(words, true)
	}
	return nil
}

// pastOptions returns what follows a program's leading options. An option may or may not take a value, so there are several answers.
func pastOptions(words []word, launcher bool) (rests [][]word) {
	for i := 1; i < len(words); i++ {
		if words[i].isOption() || launcher && launcherOperand.MatchString(words[i].String()) {
			continue
		}
		rests = append(rests, words[i:])
		if before := words[i-1].String(); !words[i-1].isOption() || before == "--" || strings.Contains(before, "=") {
			break
		}
	}
	return rests
}

// foundRuns returns the commands that find runs for its files.
func foundRuns(words []word) (runs [][]word) {
	for i := 1; i < len(words)-1; i++ {
		if slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, words[i].String()) {
			run := []word{words[i+1]}
			for i += 2; i < len(words) && !slices.Contains([]string{"{}", ";", "+"}, words[i].String()); i++ {
				run = append(run, words[i])
			}
			runs = append(runs, append(run, unknownWords))
		}
	}
	return runs
}

// readings are a command as written, by its program's bare name, and without the options before its first operand.
func readings(words []word) iter.Seq[glob] {
	return func(yield func(glob) bool) {
		name := words[0]
		name.text = baseName(name.text)
		if len(name.text) < len(words[0].text) && !yield(join(words)) || !yield(join(slices.Concat([]word{name}, words[1:]))) {
			return
		}
		for _, rest := range pastOptions(words, false) {
			if len(rest) < len(words)-1 && !yield(join(slices.Concat([]word{name}, rest))) {
				return
			}
		}
	}
}

// scriptGiven returns the script that a command hands to a shell, unless that is in a file.
func scriptGiven(words []word) (script word, has bool) {
	switch name := program(words); {
	case name == "eval":
		for _, w := range words[1:] {
			script.text = append(append(script.text, w.text...), ' ')
		}
		return script, true
	case name == "trap" && len(words) > 2:
		return words[1], true
	case !slices.Contains(shells, name):
		return word{}, false
	}
	for i, w := range words[1:] {
		switch option := w.String(); {
		case option == "--version", option == "--help":
			return word{}, false
		case w.isOption() && !strings.HasPrefix(option, "--") && strings.Contains(option, "c"):
			if rests := pastOptions(words[i+1:], false); len(rests) > 0 {
				return rests[0][0], true
			}
		case !w.isOption() && !strings.HasSuffix(words[i].String(), "o"): // Not the value of -o, so a file.
			return word{}, false
		}
	}
	return unknownWords, true // It comes on standard input.
}

// offerCommand is the pattern that a person is offered for a command: its subcommand with any arguments, or else itself.
func offerCommand(words []word) string {
	if len(words) > 1 && slices.Contains(toolboxes, words[0].String()) && subcommand.MatchString(words[1].String()) {
		return words[0].String() + " " + words[1].String() + " *"
	}
	quoted := make([]string, len(words))
	for i, w := range words {
		var err error
		if quoted[i], err = syntax.Quote(w.String(), syntax.LangBash); err != nil || !w.isPlain() {
			return ""
		}
	}
	return strings.Join(quoted, " ")
}
