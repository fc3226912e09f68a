package config

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/agenthost/agenthost/effects/audit"
	"github.com/agenthost/agenthost/effects/gate/tool/rules"
)

// readRules leaves the network to Environment unless a setting speaks of it.
func (c *Config) readRules(s *section) {
	ruleList(s, "Allow", &c.Rules.Allow, "[Rules](../control.md#rules) whose calls pass an `Ask` that has no pattern.")
	ruleList(s, "Ask", &c.Rules.Ask, "Rules whose calls need a person's approval.")
	ruleList(s, "Deny", &c.Rules.Deny, "Rules whose calls are refused.")
	list(s, "AllowNet", &c.Rules.Allow, rules.Host, "What tools may reach with nobody asked, as for `--allow-net`.")
	optional(s, "RefuseUnlisted", &c.Rules.RefuseUnlisted, boolean,
		"Close the network, and refuse unlisted connections without asking.")
	var network string
	optional(s, "Network", &network, oneOf("open", "closed"),
		"`closed` lets tools out only through the host; `open` leaves that to Environment. Unset, it is open unless `AllowNet` or a rule limits connections.")
	c.Runtime.AllowNet, c.Runtime.ClosedNetwork = c.Rules.AllowedHosts(), network == "closed" || c.Rules.OnNetwork()
	if network == "open" && c.Runtime.ClosedNetwork {
		s.fail("Network", errors.New("is open, so a rule on net.connect or AllowNet would limit nothing; leave one of them out"))
	}
}

func ruleList(s *section, name string, into *[]rules.Rule, about string) {
	var lists [][]rules.Rule
	list(s, name, &lists, rules.ParseList, about)
	*into = slices.Concat(lists...)
}

func (c *Config) readAuditLog(s *section) {
	optional(s, "AuditLog", &c.AuditLog, func(name string) (string, error) {
		if name == audit.Stdout {
			return name, nil
		}
		holdsIt := func(folder string) bool { return folder != "" && inside(filepath.Dir(name), folder) }
		if !filepath.IsAbs(name) || holdsIt(c.Runtime.Workspace) || slices.ContainsFunc(c.Runtime.AllowWrite, holdsIt) {
			return "", errors.New("must be stdout, or an absolute path that tools cannot write to")
		}
		c.Runtime.Secrets = append(c.Runtime.Secrets, name)
		return name, nil
	}, "`stdout`, or a file, that gets the audit trail as lines of JSON.")
}
