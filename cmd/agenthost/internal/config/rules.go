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
	for name, into := range map[string]*[]rules.Rule{"Allow": &c.Rules.Allow, "Ask": &c.Rules.Ask, "Deny": &c.Rules.Deny} {
		var lists [][]rules.Rule
		list(s, name, &lists, rules.ParseList)
		*into = slices.Concat(lists...)
	}
	list(s, "AllowNet", &c.Rules.Allow, rules.Host)
	optional(s, "RefuseUnlisted", &c.Rules.RefuseUnlisted, boolean)
	var network string
	optional(s, "Network", &network, oneOf("open", "closed"))
	c.Runtime.AllowNet, c.Runtime.ClosedNetwork = c.Rules.AllowedHosts(), network == "closed" || c.Rules.OnNetwork()
	if network == "open" && c.Runtime.ClosedNetwork {
		s.fail("Network", errors.New("is open, so a rule on net.connect or AllowNet would limit nothing; leave one of them out"))
	}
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
	})
}
