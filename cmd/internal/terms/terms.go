// Package terms is what a person sets for an agent: its model, tools, rules and limits. agentctl and agentfleet
// take them from the same flags, and turn them into the same options for the owners and the same settings for a host.
package terms

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// DefaultMaxPending is the default of [Terms.MaxPending].
	DefaultMaxPending = 16
	// DefaultLifetime is the default of the bearer's and the observe grant's lifetimes. It is long
	// because a refresh, at half of it, ends the proof that someone may have pasted into a shell.
	DefaultLifetime = 24 * time.Hour
)

// Terms may be zero, which is the scripted model with no limit.
type Terms struct {
	Model Model
	// Owners has the limits, skills and lifetimes; see [Terms.ForOwners].
	Owners owners.Options

	// Budget bounds the conversation. A limit on its cost needs a price in the model's options.
	Budget wire.Budget
	// MaxPending bounds the turns that wait.
	MaxPending int
	// AllowRead names more folders that tools may read.
	AllowRead []string
	// AllowWrite names more folders that tools may change.
	AllowWrite []string
	// Env has more variables for tools, as NAME=VALUE.
	Env []string
	// Isolation demands a level. The default is the best that can be set up.
	Isolation sandbox.Level
	// AllowNet names the hosts that tools may reach with nobody asked. The network is otherwise closed.
	AllowNet []string
	// RefuseUnlisted refuses a connection that no rule allows. By default a person is asked.
	RefuseUnlisted bool
	// Allow, Ask and Deny are rules, each as ACTION or ACTION(PATTERN), or several with commas between them.
	Allow, Ask, Deny []string
	// MCP is the path of an mcpServers file. Its variables come from this process's environment.
	MCP string
	// AllowUnconfined lets the host run where the kernel cannot confine tools.
	AllowUnconfined bool
	// NoCheckpoints lets tools change files that were not recorded for undo.
	NoCheckpoints bool
	// Instructions gives the model the repository's AGENTS.md and the like.
	Instructions bool

	// servers is the MCP file, once it is read.
	servers *mcp.File
}

// Resolve makes the paths absolute, since a host starts in another folder, and reads the MCP file for a workspace.
func (t *Terms) Resolve(workspace string) (err error) {
	t.AllowRead, t.AllowWrite = slices.Clone(t.AllowRead), slices.Clone(t.AllowWrite)
	for flag, allowed := range map[string][]string{"--allow-read": t.AllowRead, "--allow-write": t.AllowWrite} {
		for i, path := range allowed {
			if _, err = os.Stat(path); err == nil {
				allowed[i], err = filepath.Abs(path)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", flag, err)
			}
		}
	}
	return t.loadServers(workspace)
}

func (t *Terms) loadServers(workspace string) (err error) {
	if t.MCP == "" {
		return nil
	}
	if t.servers, err = mcp.Load(t.MCP, workspace, os.LookupEnv); err != nil {
		return fmt.Errorf("--mcp: %w", err)
	}
	for name, value := range t.servers.Variables {
		if key := t.Model.Key.Reveal(); key != "" && strings.TrimSpace(value) == key {
			return fmt.Errorf("--mcp: ${%s} holds the model's key, which never leaves the host; give the server a key of its own", name)
		}
	}
	return nil
}

// The host's table of models has one row.
const (
	modelReference   = "default"
	bindingsRevision = "1"
)

func (t Terms) binding() wire.ModelBinding { return t.Model.binding(t.Owners.MaxPromptTokens) }

// ForOwners adds the model and its key to the owners' options, and has a [DefaultLifetime] of its own. The model must have been started.
func (t Terms) ForOwners() owners.Options {
	options := t.Owners
	effort := wire.Binding{ReasoningEffort: t.Model.Effort}.Effort()
	options.Model, _ = wire.ModelBindings{modelReference: t.binding()}.Pin(modelReference, bindingsRevision, effort)
	options.ModelKey = t.Model.Key
	options.BearerLifetime = cmp.Or(options.BearerLifetime, DefaultLifetime)
	options.GrantLifetime = cmp.Or(options.GrantLifetime, DefaultLifetime)
	return options
}
