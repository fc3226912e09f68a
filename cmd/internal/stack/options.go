package stack

import (
	"cmp"
	"io"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// DefaultMaxPending is the default of [Options.MaxPending].
	DefaultMaxPending = 16
	// DefaultLifetime is the default of the bearer's and the observe grant's lifetimes. It is long
	// because a refresh, at half of it, ends the proof that someone may have pasted into a shell.
	DefaultLifetime = 24 * time.Hour
)

// Options configures a stack. Only its Memory is stored, so each start on a folder may choose anew.
type Options struct {
	// Dir is the state folder; see [ResolveDir] for the default.
	Dir string
	// Workspace is where the agent works. The default is the current folder.
	Workspace string
	Model     Model
	// Memory names a conversation, whose folder then takes the place of Dir. Without it no [Record] is kept.
	Memory *Memory

	// Owners has the limits, skills and lifetimes. The stack sets its Workspace, Model,
	// ModelKey and OnStoreFailure, and has a [DefaultLifetime] of its own.
	Owners owners.Options
	// OwnerLatency is added to every reply of an owner.
	OwnerLatency time.Duration
	// NoRefresh lets the bearer and the observe grant run out, unless [Host.Refresh] is called.
	NoRefresh bool
	// Silence is [orchestrate.Options.Silence].
	Silence time.Duration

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
	// Settings are more variables for the host, such as AgentHost__Timeouts__Poll.
	// They override all others.
	Settings map[string]string

	// HostBinary is the agenthost to run. The default is [process.FindHost]'s.
	HostBinary string
	// RuntimeDir has the native runtime, or gets it. The default is in the user's cache.
	RuntimeDir string
	// HostLog gets the hosts' logs, and must be safe for concurrent use. The default is the file [Dir.HostLog].
	HostLog io.Writer
	// Progress gets lines about the runtime's install and about replaced hosts. The default discards them.
	Progress io.Writer
	// OnEndpoint is called when a host becomes ready and after each refresh, before
	// the operation returns. After an error it is called again, each second.
	OnEndpoint func(Endpoint) error
}

// The host's table of models has one row.
const (
	modelReference   = "default"
	bindingsRevision = "1"
)

func (o Options) binding() wire.ModelBinding { return o.Model.binding(o.Owners.MaxPromptTokens) }

func (o Options) forOwners(failed func(error)) owners.Options {
	options := o.Owners
	options.Workspace, options.ModelKey, options.OnStoreFailure = o.Workspace, o.Model.Key, failed
	effort := wire.Binding{ReasoningEffort: o.Model.Effort}.Effort()
	options.Model, _ = wire.ModelBindings{modelReference: o.binding()}.Pin(modelReference, bindingsRevision, effort)
	options.BearerLifetime = cmp.Or(options.BearerLifetime, DefaultLifetime)
	options.GrantLifetime = cmp.Or(options.GrantLifetime, DefaultLifetime)
	return options
}
