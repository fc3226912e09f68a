package terms

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/skills"
	netgate "github.com/agenthost/agenthost/effects/gate/net"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
)

// Flags are the terms on a command line. Their further tags are for package settings.
type Flags struct {
	modelFlags

	Skills          string         `group:"Tools" placeholder:"DIR" help:"A folder with a SKILL.md, or a folder of such folders."`
	MCP             string         `group:"Tools" name:"mcp" placeholder:"FILE" help:"Offer the tools of the MCP servers in this mcpServers file."`
	Instructions    bool           `group:"Tools" negatable:"" default:"true" help:"Give the model the repository's AGENTS.md, CLAUDE.md and .github/copilot-instructions.md (default)."`
	AllowRead       []string       `group:"Tools" placeholder:"DIR" sep:"none" help:"Let tools read this folder too. May be repeated."`
	AllowWrite      []string       `group:"Tools" placeholder:"DIR" sep:"none" help:"Let tools change this folder too. May be repeated."`
	Env             []string       `group:"Tools" pair:"=" placeholder:"NAME[=VALUE]" sep:"none" help:"Give tools this variable, by default with your value. May be repeated."`
	Isolation       *sandbox.Level `group:"Tools" enum:"full,basic" placeholder:"LEVEL" help:"Demand full or basic isolation. Default: the best that this machine allows."`
	AllowNet        []string       `group:"Tools" placeholder:"HOST[:PORT]" help:"Let tools reach a host, *.suffix, * (any public address), an address or localhost:PORT. May be repeated. For any other you are asked."`
	AllowUnconfined bool           `group:"Tools" keep:"config" help:"Run even where the kernel cannot confine tools. They can then read all that you can."`
	Checkpoints     *bool          `group:"Tools" keep:"config" negatable:"" help:"Record the workspace before a turn changes it, for diff and undo (default)."`
	ruleFlags

	budgetFlags
	MaxModelTurns   *int          `group:"Limits" placeholder:"N" help:"Limit the conversation's turns (1 to 1000)."`
	MaxToolCalls    *int          `group:"Limits" placeholder:"N" help:"Limit the conversation's tool calls (1 to 10000)."`
	MaxPromptTokens *int          `group:"Limits" placeholder:"N" help:"Capacity of each prompt (1024 to 200000); older history is compacted."`
	HardCreditLimit *wire.Decimal `group:"Limits" with:"model-url" placeholder:"CREDITS" help:"Limit the conversation's Copilot credits; needs --hosted."`
	MaxPending      int           `group:"Limits" placeholder:"N" default:"16" help:"Turns that may wait behind the running one (default ${default})."`
}

// Check is for a command's Validate, whose errors count as bad usage.
func (f *Flags) Check() error {
	switch {
	case f.HardCreditLimit != nil && !f.Hosted:
		return errors.New("--hard-credit-limit counts Copilot credits, so it needs --hosted")
	case f.HardCreditLimit != nil && f.HardCreditLimit.Sign() < 0:
		return errors.New("--hard-credit-limit cannot be negative")
	case f.MaxPending < 1:
		return errors.New("--max-pending must be at least 1")
	}
	for _, text := range f.AllowNet {
		if _, err := netgate.ParsePattern(text); err != nil {
			return fmt.Errorf("--allow-net %.300q: %w", text, err)
		}
	}
	model, modelErr := f.model()
	return errors.Join(modelErr, f.checkRules(), f.checkBudget(), f.expandEnv(model.Key),
		inRange("--max-model-turns", f.MaxModelTurns, 1, wire.MaxModelTurnsLimit),
		inRange("--max-tool-calls", f.MaxToolCalls, 1, wire.MaxToolCallsLimit),
		inRange("--max-prompt-tokens", f.MaxPromptTokens, wire.MinPromptTokensLimit, wire.MaxPromptTokensLimit))
}

// expandEnv gives each --env its value, since the host does not inherit it.
func (f *Flags) expandEnv(key wire.Secret) (err error) {
	for i, entry := range f.Env {
		if f.Env[i], err = sandbox.ExpandVariable(entry); err != nil {
			return fmt.Errorf("--env: %w", err)
		}
		if name, value, _ := strings.Cut(f.Env[i], "="); key != "" && strings.TrimSpace(value) == key.Reveal() {
			return fmt.Errorf("--env: %s holds the model's key, which tools must never see", name)
		}
	}
	return nil
}

func inRange(flag string, value *int, least, most int) error {
	if value != nil && (*value < least || *value > most) {
		return fmt.Errorf("%s must be from %d to %d", flag, least, most)
	}
	return nil
}

// Terms reads the variables and the skills that the flags name. It tells note of what it leaves out.
func (f *Flags) Terms(note func(format string, args ...any)) (Terms, error) {
	model, err := f.model()
	if err != nil {
		return Terms{}, err
	}
	model.Options.Price = f.Price
	terms := Terms{
		Model:           model,
		MCP:             f.MCP,
		Instructions:    f.Instructions,
		AllowRead:       f.AllowRead,
		AllowWrite:      f.AllowWrite,
		Env:             f.Env,
		Isolation:       orZero(f.Isolation),
		AllowNet:        f.AllowNet,
		Allow:           f.Allow,
		Ask:             f.Ask,
		Deny:            f.Deny,
		AllowUnconfined: f.AllowUnconfined,
		Budget:          f.budget(),
		NoCheckpoints:   f.Checkpoints != nil && !*f.Checkpoints,
		MaxPending:      f.MaxPending,
		Owners: owners.Options{
			MaxModelTurns: orZero(f.MaxModelTurns), MaxToolCalls: orZero(f.MaxToolCalls), MaxPromptTokens: orZero(f.MaxPromptTokens),
			HardCreditLimit: f.HardCreditLimit,
		},
	}
	if f.Skills != "" {
		set, err := skills.Load(f.Skills)
		if err != nil {
			return Terms{}, fmt.Errorf("--skills: %w", err)
		}
		for _, line := range set.Skipped {
			note("Left out %s", line)
		}
		terms.Owners.Skills = set.Skills
	}
	return terms, nil
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// Narrowing returns what a user may add to an operator's terms. The price is the operator's, so none is needed.
func (f *Flags) Narrowing() (owners.Narrowing, error) {
	return owners.Narrowing{Ask: f.Ask, Deny: f.Deny, Budget: f.budget()}, f.checkRules()
}
