package stack

import (
	"io"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/terms"
)

// Options configures a stack. Only its Memory is stored, so each start on a folder may choose anew.
type Options struct {
	terms.Terms
	// Dir is the state folder; see [ResolveDir] for the default.
	Dir string
	// Workspace is where the agent works. The default is the current folder.
	Workspace string
	// Memory names a conversation, whose folder then takes the place of Dir. Without it no [Record] is kept.
	Memory *Memory

	// OwnerLatency is added to every reply of an owner.
	OwnerLatency time.Duration
	// NoRefresh lets the bearer and the observe grant run out, unless [Host.Refresh] is called.
	NoRefresh bool
	// Silence is [orchestrate.Options.Silence].
	Silence time.Duration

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
