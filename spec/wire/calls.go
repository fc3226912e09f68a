package wire

import "github.com/go-json-experiment/json/jsontext"

// The audit trail is an addition to upstream's protocol.

const (
	// MaxCallInputBytes bounds the arguments of a tool call, as JSON. It is several times what a model can write in one response.
	MaxCallInputBytes = 1 << 20
	// MaxCallTextBytes bounds each text of a [CallRecord]. A longer one loses its middle.
	MaxCallTextBytes = 2 << 10
	// CallPageSize is the most records in a [CallPage].
	CallPageSize = 100
)

// CallAction is what a tool call or a connection does, as rules and the audit trail name it.
type CallAction string

// The values of CallAction.
const (
	CallRead       CallAction = "tool.read"
	CallWrite      CallAction = "tool.write"
	CallShell      CallAction = "exec.shell"
	CallShellRead  CallAction = "exec.read"
	CallShellWrite CallAction = "exec.write"
	CallShellStop  CallAction = "exec.stop"
	CallSkill      CallAction = "skill.read"
	CallMCP        CallAction = "mcp.call"
	CallConnect    CallAction = "net.connect"
)

func (CallAction) values() []CallAction {
	return []CallAction{CallRead, CallWrite, CallShell, CallShellRead, CallShellWrite, CallShellStop, CallSkill, CallMCP, CallConnect}
}

// ForOwners is the action under which Orchestrator is asked, since it knows only upstream's. It is not asked about a connection.
func (a CallAction) ForOwners() ActionID {
	switch a {
	case CallSkill:
		return ActionToolRead
	case CallMCP:
		return ActionToolWrite // The host cannot know what a server's tool does.
	default:
		return ActionID(a)
	}
}

// OnlyReads reports whether the action is open to a turn that may only read.
func (a CallAction) OnlyReads() bool { return a == CallRead || a == CallSkill }

// Decider is who had the last word on a call.
type Decider string

// The values of Decider. The owner decides where no rule speaks, and the host refuses what nobody could allow.
const (
	ByOwner  Decider = "owner"
	ByRule   Decider = "rule"
	ByPerson Decider = "person"
	ByHost   Decider = "host"
)

// CallOutcome is what became of a call.
type CallOutcome string

// The values of CallOutcome. A record that stays at one of the first two is that of a host which died.
const (
	// CallAsking was put to a person, and has not run.
	CallAsking CallOutcome = "asking"
	// CallMayHaveRun is recorded before the call runs, and stays if nobody sees it end.
	CallMayHaveRun CallOutcome = "may have run"
	CallRefused    CallOutcome = "refused"
	CallSucceeded  CallOutcome = "succeeded"
	// CallFailed ran, and gave an error or an exit status other than zero.
	CallFailed CallOutcome = "failed"
	// CallInterrupted was running when the agent stopped it, or its turn ended.
	CallInterrupted CallOutcome = "interrupted"
)

// Stage orders the versions of one record: each replaces those of an earlier stage. It is zero for an unknown outcome.
func (o CallOutcome) Stage() int {
	switch o {
	case CallAsking:
		return 1
	case CallMayHaveRun:
		return 2
	case CallRefused, CallSucceeded, CallFailed, CallInterrupted:
		return 3
	default:
		return 0
	}
}

// Final reports whether the call is over.
func (o CallOutcome) Final() bool { return o.Stage() == CallRefused.Stage() }

// CallRecord is the audit trail's entry for one tool call or connection.
type CallRecord struct {
	ID UUID `json:"id"`
	// Turn is the ID of the message, and Caller the subject of the bearer that sent it.
	Turn   UUID   `json:"turn"`
	Caller string `json:"caller"`
	At     Time   `json:"at"`
	// CallID is the model's name for the call. A connection has none, and its Tool is "network", or "MCP server NAME".
	CallID string `json:"callId,omitzero"`
	Tool   string `json:"tool"`
	// Action is "" for a tool that the host does not know.
	Action CallAction `json:"action,omitzero"`
	// Subject is the command, the path and diff, or HOST:PORT.
	Subject   string `json:"subject"`
	InputHash Hash   `json:"inputHash"`

	DecidedBy Decider `json:"decidedBy"`
	// Rule is the one that allowed the call, denied it or asked about it.
	Rule string `json:"rule,omitzero"`
	// Person is the subject of the bearer that answered.
	Person string `json:"person,omitzero"`
	// Reason is what the model was told of a refusal, or how a person allowed the call.
	Reason string `json:"reason,omitzero"`

	Outcome CallOutcome `json:"outcome"`
	// ExitStatus is that of a shell command which has ended.
	ExitStatus *int   `json:"exitStatus,omitzero"`
	DurationMS int64  `json:"durationMs,omitzero"`
	Output     string `json:"output,omitzero"`
}

// AuditEntry is a record with the exact input of its call, as the audit log and `agentctl audit --json` give it.
type AuditEntry struct {
	CallRecord
	Input jsontext.Value `json:"input,omitzero"`
}

// CallRecordWrite adds a record to the audit trail, or takes it to a later outcome.
type CallRecordWrite struct {
	ContractVersion   int        `json:"contractVersion"`
	RuntimeInstanceID UUID       `json:"runtimeInstanceId"`
	Record            CallRecord `json:"record"`
	// Input is the call's arguments, as JSON. A connection has none, nor has a call that was refused for its size.
	Input []byte `json:"input,omitzero"`
}

// CallRecordAck says that a record is durable.
type CallRecordAck struct {
	ID UUID `json:"id"`
	Extra
}

// CallPage is a part of the audit trail, oldest first. Only the last page has fewer than [CallPageSize] records.
type CallPage struct {
	Records []CallRecord `json:"records"`
	Extra
}
