package terms

import (
	"fmt"

	"github.com/agenthost/agenthost/effects/gate/tool/rules"
)

// ruleFlags narrow what the agent may do.
type ruleFlags struct {
	Deny  []string `group:"Rules" merge:"add" placeholder:"RULE" sep:"none" help:"Refuse these calls. RULE is ACTION or ACTION(PATTERN), as in 'exec.shell(git push *)'. The actions: tool.read, tool.write, exec.shell, exec.read, exec.stop, skill.read, mcp.call, net.connect. May be repeated."`
	Ask   []string `group:"Rules" merge:"add" placeholder:"RULE" sep:"none" help:"Ask a person before these calls, as in exec.shell,tool.write. May be repeated."`
	Allow []string `group:"Rules" placeholder:"RULE" sep:"none" help:"Let these calls pass an --ask that has no pattern. May be repeated."`
}

func (f *ruleFlags) checkRules() error {
	for flag, texts := range map[string][]string{"--allow": f.Allow, "--ask": f.Ask, "--deny": f.Deny} {
		for _, text := range texts {
			if _, err := rules.ParseList(text); err != nil {
				return fmt.Errorf("%s %.300q: %w", flag, text, err)
			}
		}
	}
	return nil
}
