// Package rules judges tool calls and connections by a person's allow, ask and deny rules.
// They only narrow: whatever passes here still needs the owners' admission and stays in the sandbox.
package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	netgate "github.com/agenthost/agenthost/effects/gate/net"
	"github.com/agenthost/agenthost/spec/wire"
)

// maxRuleBytes keeps a match, whose cost is the product of two lengths, short.
const maxRuleBytes = 1024

// Rule is ACTION or ACTION(PATTERN).
type Rule struct {
	Action wire.CallAction
	// Pattern is "" for a rule on the whole action.
	Pattern string

	// One of these is the pattern, compiled. A path's depends on the workspace, and is compiled by [New].
	glob glob
	host netgate.Pattern
}

func (r Rule) String() string {
	if r.Pattern == "" {
		return string(r.Action)
	}
	return fmt.Sprintf("%s(%s)", r.Action, r.Pattern)
}

// Parse reads one rule.
func Parse(text string) (r Rule, err error) {
	if len(text) > maxRuleBytes {
		return r, fmt.Errorf("a rule has at most %d bytes", maxRuleBytes)
	}
	name, rest, hasPattern := strings.Cut(strings.TrimSpace(text), "(")
	name = strings.TrimSpace(name)
	if r.Action, err = wire.ParseEnum[wire.CallAction](name); err != nil || !strings.EqualFold(name, string(r.Action)) {
		return r, errors.New("a rule is ACTION or ACTION(PATTERN), and ACTION is one of " + Actions)
	}
	if !hasPattern {
		return r, nil
	}
	pattern, closed := strings.CutSuffix(rest, ")")
	if r.Pattern = strings.TrimSpace(pattern); !closed || r.Pattern == "" {
		return r, fmt.Errorf("write %s, or %[1]s(PATTERN) with a pattern and a closing bracket", r.Action)
	}
	return r, r.compile()
}

// Actions lists what a rule can be about.
const Actions = "tool.read, tool.write, exec.shell, exec.read, exec.write, exec.stop, skill.read, mcp.call, net.connect"

func (r *Rule) compile() (err error) {
	switch r.Action {
	case wire.CallShell:
		r.glob, err = commandPattern(r.Pattern)
	case wire.CallRead, wire.CallWrite:
		err = checkPathPattern(r.Pattern)
	case wire.CallConnect:
		r.host, err = netgate.ParsePattern(r.Pattern)
	case wire.CallSkill, wire.CallMCP:
		r.glob = wildcards(r.Pattern, anything)
	default:
		err = fmt.Errorf("%s takes no pattern", r.Action)
	}
	return err
}

// ParseList reads rules with commas between them, as in "exec.shell,tool.write". A comma in a pattern is the pattern's.
func ParseList(text string) (list []Rule, _ error) {
	depth, start := 0, 0
	for i, c := range text + "," {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0, i == len(text):
			r, err := Parse(text[start:i])
			if err != nil {
				return nil, err
			}
			list, start = append(list, r), i+1
		}
	}
	return list, nil
}

// Lists are the rules that a host starts with.
type Lists struct {
	Allow, Ask, Deny []Rule
	// RefuseUnlisted denies a connection that Allow does not have, where a person would be asked.
	RefuseUnlisted bool
}

// OnNetwork reports whether any rule is about connections.
func (l Lists) OnNetwork() bool {
	return l.RefuseUnlisted || slices.ContainsFunc(slices.Concat(l.Allow, l.Ask, l.Deny), func(r Rule) bool { return r.Action == wire.CallConnect })
}

// AllowedHosts returns what the allow rules open of the network.
func (l Lists) AllowedHosts() (hosts netgate.Allowlist) {
	for _, r := range l.Allow {
		switch {
		case r.Action != wire.CallConnect:
		case r.Pattern == "":
			hosts = append(hosts, netgate.AnyHost)
		default:
			hosts = append(hosts, r.host)
		}
	}
	return hosts
}

// Host returns the rule on connections that has this pattern.
func Host(pattern string) (Rule, error) {
	r := Rule{Action: wire.CallConnect, Pattern: strings.TrimSpace(pattern)}
	return r, r.compile()
}
