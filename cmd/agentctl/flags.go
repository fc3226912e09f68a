package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/skills"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
)

// dirFlags choose the state folder. Every command that touches a session has them.
type dirFlags struct {
	Dir       string `placeholder:"DIR" help:"State folder; reusing it continues the conversation. Default: the workspace's own, under ~/.local/state/agenthost."`
	Workspace string `placeholder:"DIR" default:"." help:"Folder that the agent works in. Default: the current one."`
}

func (f dirFlags) dir() (stack.Dir, error) { return stack.ResolveDir(f.Dir, f.Workspace) }

// stackFlags describe a stack. Every command that starts one has them.
type stackFlags struct {
	dirFlags

	ModelURL        string                `group:"Model" placeholder:"URL" help:"The provider's base URL: https, or http on loopback. Without it a scripted model answers."`
	Model           string                `group:"Model" placeholder:"NAME" help:"The provider's name for the model."`
	ModelKeyEnv     string                `group:"Model" placeholder:"NAME" help:"Environment variable that holds the key. Tools never see it."`
	Provider        wire.ProviderType     `group:"Model" enum:"openai,azure,anthropic" default:"openai" placeholder:"TYPE" help:"The API that the model speaks: openai (default, also for compatible servers), azure or anthropic."`
	WireAPI         wire.ProviderAPI      `group:"Model" enum:"completions,responses" default:"completions" placeholder:"API" help:"Which of OpenAI's APIs to speak: completions (default) or responses."`
	AzureAPIVersion string                `group:"Model" placeholder:"VERSION" help:"Azure's api-version."`
	ReasoningEffort *wire.ReasoningEffort `group:"Model" enum:"low,medium,high,xhigh" placeholder:"LEVEL" help:"low, medium, high or xhigh. By default the runtime chooses, for models that it knows."`
	Hosted          bool                  `group:"Model" help:"Use GitHub Copilot: the key is a GitHub token, and --model-url is https://api.github.com."`

	Skills          string          `group:"Tools" placeholder:"DIR" help:"A folder with a SKILL.md, or a folder of such folders."`
	AllowRead       []string        `group:"Tools" placeholder:"DIR" sep:"none" help:"Let tools read this folder too. May be repeated."`
	AllowWrite      []string        `group:"Tools" placeholder:"DIR" sep:"none" help:"Let tools change this folder too. May be repeated."`
	Env             []string        `group:"Tools" placeholder:"NAME[=VALUE]" sep:"none" help:"Give tools this variable too. May be repeated."`
	Isolation       *sandbox.Level  `group:"Tools" enum:"full,basic" placeholder:"LEVEL" help:"full or basic. Default: the best that this machine allows."`
	Ask             []wire.ActionID `group:"Tools" placeholder:"ACTIONS" enum:"tool.read,tool.write,exec.shell,exec.read,exec.write,exec.stop,skill.read" help:"Actions that need a person's approval: tool.read, tool.write, exec.shell, exec.read, exec.write, exec.stop, skill.read."`
	AllowUnconfined bool            `group:"Tools" help:"Run even where the kernel cannot confine tools. They can then read all that you can."`

	MaxModelTurns   *int          `group:"Limits" placeholder:"N" help:"Turns in the whole conversation (1 to 1000)."`
	MaxToolCalls    *int          `group:"Limits" placeholder:"N" help:"Tool calls in the whole conversation (1 to 10000)."`
	MaxPromptTokens *int          `group:"Limits" placeholder:"N" help:"Capacity of each prompt (1024 to 200000); older history is compacted."`
	HardCreditLimit *wire.Decimal `group:"Limits" placeholder:"CREDITS" help:"Copilot credits for the whole conversation; needs --hosted."`
	MaxPending      int           `group:"Limits" placeholder:"N" default:"${maxPending}" help:"Turns that may wait behind the running one (default ${default})."`

	Unbound      bool          `group:"Owners" help:"Register the session outside a workflow, so that its usage is tied to no dispatch."`
	OwnerLatency time.Duration `group:"Owners" placeholder:"DURATION" help:"Add this to every owner reply, such as 5ms."`
}

// Validate is called by kong, so that its errors count as bad usage.
func (f *stackFlags) Validate() error {
	// The host trims its settings, and must hash the same text as the owners.
	f.ModelURL, f.Model, f.AzureAPIVersion = strings.TrimSpace(f.ModelURL), strings.TrimSpace(f.Model), strings.TrimSpace(f.AzureAPIVersion)
	switch {
	case f.ModelURL != "" && !wire.ValidModelURL(f.ModelURL):
		return errors.New("--model-url must be " + wire.ModelURLRule) // It is not shown, since it may hold a key.
	case strings.HasSuffix(strings.TrimRight(f.ModelURL, "/"), "/chat/completions"):
		return errors.New("--model-url is the base URL: leave out /chat/completions")
	case f.ModelURL != "" && f.Model == "":
		return errors.New("--model-url needs --model")
	case f.ModelURL != "" && f.Hosted && f.ModelKeyEnv == "":
		return errors.New("--hosted needs --model-key-env")
	case f.HardCreditLimit != nil && !f.Hosted:
		return errors.New("--hard-credit-limit counts Copilot credits, so it needs --hosted")
	case f.HardCreditLimit != nil && f.HardCreditLimit.Sign() < 0:
		return errors.New("--hard-credit-limit cannot be negative")
	case f.OwnerLatency < 0:
		return errors.New("--owner-latency cannot be negative")
	case f.MaxPending < 1:
		return errors.New("--max-pending must be at least 1")
	}
	key, keyErr := f.key()
	return errors.Join(keyErr, f.expandEnv(key),
		inRange("--max-model-turns", f.MaxModelTurns, 1, wire.MaxModelTurnsLimit),
		inRange("--max-tool-calls", f.MaxToolCalls, 1, wire.MaxToolCallsLimit),
		inRange("--max-prompt-tokens", f.MaxPromptTokens, wire.MinPromptTokensLimit, wire.MaxPromptTokensLimit))
}

// expandEnv gives each --env its value, since the host does not inherit it.
func (f *stackFlags) expandEnv(key wire.Secret) (err error) {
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

func (f *stackFlags) key() (wire.Secret, error) {
	key := strings.TrimSpace(os.Getenv(f.ModelKeyEnv))
	if f.ModelKeyEnv != "" && key == "" {
		// The flag's value is not shown, since people pass the key itself by mistake.
		return "", errors.New("the variable that --model-key-env names is not set, or is empty; give its name, not the key, and export it")
	}
	if strings.ContainsFunc(key, unicode.IsControl) {
		return "", errors.New("the variable that --model-key-env names holds a line break or another control character")
	}
	return wire.Secret(key), nil
}

func (f *stackFlags) options(out *console) (stack.Options, error) {
	key, err := f.key()
	if err != nil {
		return stack.Options{}, err
	}
	options := stack.Options{
		Dir:       f.Dir,
		Workspace: f.Workspace,
		Model: stack.Model{
			URL: f.ModelURL, Name: f.Model, Key: key, Hosted: f.Hosted,
			Provider: f.Provider, API: f.WireAPI, AzureAPIVersion: f.AzureAPIVersion, Effort: orZero(f.ReasoningEffort),
		},
		AllowRead:       f.AllowRead,
		AllowWrite:      f.AllowWrite,
		Env:             f.Env,
		Isolation:       orZero(f.Isolation),
		Ask:             f.Ask,
		AllowUnconfined: f.AllowUnconfined,
		MaxPending:      f.MaxPending,
		Owners: owners.Options{
			MaxModelTurns: orZero(f.MaxModelTurns), MaxToolCalls: orZero(f.MaxToolCalls), MaxPromptTokens: orZero(f.MaxPromptTokens),
			HardCreditLimit: f.HardCreditLimit, Unbound: f.Unbound,
		},
		Drills:   ownerstest.Options{Latency: f.OwnerLatency},
		Progress: out.stderr,
	}
	if f.Skills != "" {
		set, err := skills.Load(f.Skills)
		if err != nil {
			return stack.Options{}, fmt.Errorf("--skills: %w", err)
		}
		for _, line := range set.Skipped {
			out.note("Left out %s", line)
		}
		options.Owners.Skills = set.Skills
	}
	if f.ModelURL == "" {
		out.note("No --model-url: a scripted model answers.")
	}
	return options, nil
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
