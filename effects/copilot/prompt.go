package copilot

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox"
)

// houseRules tells the model what the host will enforce anyway. It names no path
// that changes from run to run, so that a provider's prompt cache stays valid.
func (s *session) houseRules() string {
	read, write := s.process.jail.Allowed()
	rules := []string{
		fmt.Sprintf("Your working directory is %s. File tools work only there, in $TMPDIR (give its real path), and in any folders listed below.", s.scope.Workspace),
		"Every process that you start is killed as soon as you give your final answer, however it was detached, so wait for commands with read_bash " +
			"instead of ending your turn. To try a server, start it, test it and stop it within one turn. If the user wants one running, give them the command.",
		"You have no privileges: sudo, apt and other system package managers do not work. Install into the project or under $HOME, " +
			"which is your own and not the user's.",
	}
	if s.process.isolation.Level != sandbox.Unconfined {
		rules = append(rules, "Commands run in a sandbox. They can write only the working directory, $HOME and $TMPDIR, and besides those read only "+
			"the system and its toolchains. The user's other files, variables and credentials are out of reach. If you need one, do not look for a way "+
			"around: say so, and name the option that opens it (--allow-read, --allow-write or --env).")
	}
	rules = append(rules, "You can commit, branch and stash. Git hooks and most changes to git's configuration do not outlast the turn, "+
		"and you cannot delete a branch or tag that you did not make.")
	if len(read) > 0 {
		rules = append(rules, "You may also read: "+head(strings.Join(read, ", "), maxListedBytes))
	}
	if len(write) > 0 {
		rules = append(rules, "You may also write: "+head(strings.Join(write, ", "), maxListedBytes))
	}
	if s.options.ClosedNetwork {
		rules = append(rules, "The network is closed, but for your own servers on localhost and the hosts that the user allows, which are reached through "+
			"the proxy in HTTPS_PROXY. If a connection is refused, tell the user which host to open with --allow-net.")
	}
	return "<sandbox>\n* " + strings.Join(rules, "\n* ") + "\n</sandbox>"
}

const maxListedBytes = 1000

// corrections replace what the pinned runtime tells a model that is not so here.
// It has no setting for its tool descriptions or its reminders, so the request
// is edited. The patterns match JSON, and stay within one string of it.
var corrections = []struct {
	wrong *regexp.Regexp
	right string
}{
	{
		regexp.MustCompile(`sandbox status:\\nYou are \*not\* operating in a sandboxed environment[^\\"]*`),
		`sandbox status:\nThe <sandbox> part of the system message says what commands can reach.`,
	},
	// It offers its session folder as lasting storage, and that is made anew after every compaction.
	{regexp.MustCompile(`<session_context>\\nSession folder: (?:[^\\"]|\\.)*?</session_context>`), ""},
	{regexp.MustCompile(`\\n\* You can install Linux, Python, JavaScript and Go packages with[^\\"]*`), ""},
	{regexp.MustCompile(`\\n  \* Keep bounded commands attached unless they must outlive[^\\"]*`), ""},
	{regexp.MustCompile(`\\n\* Use with .mode=\\"async\\", detach: true. when:(?:[^\\"]|\\.)*?</example>`), ""},
	{regexp.MustCompile(`"\(Optional\) Only valid when mode=\\"async\\"\. If true, the process(?:[^\\"]|\\.)*"`), `"Not available: no process outlives the turn."`},
}

// corrected returns the body of a model request, with the corrections made.
func corrected(body []byte) []byte {
	for _, c := range corrections {
		body = c.wrong.ReplaceAllLiteral(body, []byte(c.right))
	}
	return body
}
