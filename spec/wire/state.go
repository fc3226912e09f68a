package wire

import "errors"

// PathState is an addition to upstream's protocol: GET → HostState.
const PathState = "/runtime/v1/state"

// Owner names one of the four owners. It is an error so that a failed call can
// wrap it where the detail names it, for [OwnerOf] to find.
type Owner string

// The owners.
const (
	OwnerOrchestrator Owner = "Orchestrator"
	OwnerEnvironment  Owner = "Environment"
	OwnerIdentity     Owner = "Identity"
	OwnerEvents       Owner = "Events"
)

// Error returns the name.
func (o Owner) Error() string { return string(o) }

// OwnerOf returns the owner whose call failed with err, or "".
func OwnerOf(err error) Owner {
	owner, _ := errors.AsType[Owner](err)
	return owner
}

// HostState is what a host is doing and has just done. It holds no prompt, no tool input and no credential.
type HostState struct {
	// Now is the host's own clock, against which the other times are to be read.
	Now Time `json:"now"`
	// RuntimeInstanceID is set from the delivery on, and RecoveryMode once a session is open.
	RuntimeInstanceID UUID         `json:"runtimeInstanceId,omitzero"`
	RecoveryMode      RecoveryMode `json:"recoveryMode,omitzero"`
	// Notices tell a person which instructions the session was given, and what of its history was lost.
	Notices []string `json:"notices,omitempty"`
	// Isolation is how tools are confined, once the runtime has started: "full", "basic" or "none".
	Isolation string `json:"isolation,omitzero"`

	Machines []MachineState `json:"machines"`
	// Recent and Turns are bounded, and oldest first.
	Recent []Transition `json:"recent"`
	Turns  []Timeline   `json:"turns"`
}

// Subject names a machine.
type Subject struct {
	Machine string `json:"machine"`
	// Instance tells the machines of one chart apart. It is zero where there is only one.
	Instance  uint64   `json:"instance,omitzero"`
	MessageID UUID     `json:"messageId,omitzero"`
	Action    ActionID `json:"action,omitzero"`
}

// MachineState is one machine as it stands.
type MachineState struct {
	Subject
	State   string      `json:"state"`
	Since   Time        `json:"since"`
	Pending *Transition `json:"pending,omitzero"`
	// Failure is why the machine gave up.
	Failure *Fault `json:"failure,omitzero"`
}

// Fault is an error, less any text that a model or its provider may have written.
type Fault struct {
	Code Code `json:"code"`
	// Owner and Detail are set if a call to an owner failed.
	Owner  Owner  `json:"owner,omitzero"`
	Detail string `json:"detail,omitzero"`
}

// Transition is one edge being taken, or taken lately.
type Transition struct {
	Subject
	From  string `json:"from"`
	Event string `json:"event"`
	To    string `json:"to"`
	// Phase is prepared, committed or aborted.
	Phase string `json:"phase"`
	// Routine marks what a healthy host does unasked, such as watching its runtime. It holds nothing up.
	Routine    bool    `json:"routine,omitzero"`
	StartedAt  Time    `json:"startedAt"`
	DurationMs float64 `json:"durationMs"`
	// Jobs are the latest, in the order in which they started.
	Jobs    []Work  `json:"jobs"`
	Outage  *Outage `json:"outage,omitzero"`
	Failure *Fault  `json:"failure,omitzero"`
}

// Outage is a command that is being retried, because its owner gave no verdict.
type Outage struct {
	Fault
	Command  string `json:"command"`
	Since    Time   `json:"since"`
	Attempts int    `json:"attempts"`
}

// Work is a job, a model request, a tool's run or a stay in the queue.
type Work struct {
	Name string   `json:"name"`
	Kind WorkKind `json:"kind"`
	// Owners are those that the command calls.
	Owners []Owner `json:"owners,omitempty"`
	// OffsetMs counts from the start of the transition or the turn that lists the work.
	OffsetMs   float64 `json:"offsetMs"`
	DurationMs float64 `json:"durationMs"`
	Running    bool    `json:"running,omitzero"`
	Code       Code    `json:"code,omitzero"`
}

// WorkKind tells what time is spent on.
type WorkKind string

// The kinds of work.
const (
	WorkTool    WorkKind = "tools"   // an approved tool call runs
	WorkModel   WorkKind = "model"   // an admitted model request is out
	WorkOwner   WorkKind = "owners"  // an owner is called, other than for a check, or a retry waits
	WorkCheck   WorkKind = "checks"  // authority is checked
	WorkWait    WorkKind = "waiting" // the turn is queued, or waits for a person, a session or a credential
	WorkRuntime WorkKind = "runtime" // the runtime works by itself
	WorkHost    WorkKind = "host"    // nothing else happens
)

// WorkKinds lists the kinds. A moment in which several overlap counts for the first.
var WorkKinds = [...]WorkKind{WorkTool, WorkModel, WorkOwner, WorkCheck, WorkWait, WorkRuntime, WorkHost}

// Timeline shows where the time of one turn went.
type Timeline struct {
	MessageID UUID `json:"messageId"`
	// State is that of the turn's machine.
	State      string  `json:"state"`
	Running    bool    `json:"running,omitzero"`
	Code       Code    `json:"code,omitzero"`
	TraceID    string  `json:"traceId,omitzero"`
	StartedAt  Time    `json:"startedAt"`
	DurationMs float64 `json:"durationMs"`
	// SpentMs adds up to DurationMs. It covers all work, although Work lists only the latest.
	SpentMs     map[WorkKind]float64 `json:"spentMs"`
	Work        []Work               `json:"work"`
	WorkOmitted int                  `json:"workOmitted,omitzero"`
}
