// Package port is what the runner needs from the world: the four owners and the
// workspace here, and the native runtime in the packages below.
package port

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// ClockSkew is how far an owner's clock may run ahead of the host's, or of another owner's.
const ClockSkew = 5 * time.Second

// Unreachable reports whether a call to an owner failed with no verdict, so that it may be made again.
func Unreachable(err error) bool {
	code := wire.CodeOf(err)
	return code == wire.CodeOwnerUnavailable || code == wire.CodeOwnerTimeout
}

// Caller is an authenticated bearer. The host has no identity of its own, so
// every call to an owner is made with one.
type Caller struct {
	Bearer wire.Secret
	// Subject is whom the bearer was issued to.
	Subject string
	// Session is the only one that the bearer opens, or zero if it does not say.
	Session wire.UUID
	// Tenant is the inbound tenant header, or "".
	Tenant    string
	ExpiresAt time.Time
}

// Scope is on whose behalf, and as which runtime, an owner is called.
// A port reads only the members that its route needs, and changes none.
type Scope struct {
	Caller       Caller
	Registration *wire.Registration
	// Auth proves the grant that the route asks for, with its operation ID where it takes one.
	Auth   wire.Auth
	Source *wire.Facts
}

// Owners are the ports to the four owners. Each method is one attempt at one
// route. It verifies that the reply answers the request (echoes, hashes,
// revisions, digests), and fails with a *wire.Error whose detail names the owner:
//
//   - wire.CodeOwnerUnavailable or wire.CodeOwnerTimeout if there was no verdict (408 and 429 too), and only then;
//   - wire.CodeOwnerDenied for 401 and 403, or the owner's own code if that names an exhausted limit;
//   - wire.CodeOwnerBindingChanged for 409;
//   - wire.CodeActionContentRequired for 428;
//   - wire.CodeOwnerContractInvalid for any other 4xx.
//
// Whether a well-formed reply still gives authority is for the caller to judge.
type Owners struct {
	Orchestrator Orchestrator
	Environment  Environment
	Identity     Identity
	Events       Events
	// Gather returns a context in which that many reads of a check, no more and no fewer, are made
	// at once and travel in one call. It is nil if each owner must be asked by itself.
	Gather func(ctx context.Context, reads int) context.Context
}

// Orchestrator holds the registration, and admits turns and tools.
type Orchestrator interface {
	Registration(ctx context.Context, caller Caller, instance wire.UUID) (wire.Registration, error)
	// Skills returns a nil set if etag is not "" and still holds. The set is not yet verified.
	Skills(ctx context.Context, scope Scope, etag string) (set *wire.SkillSet, newETag string, err error)

	// Authorize fails with wire.CodeActionDenied unless the action is allowed.
	Authorize(ctx context.Context, scope Scope, action wire.Action) (wire.ActionAdmission, error)
	// AuthorizeContent is Authorize for a turn of which Orchestrator wants the prompt.
	AuthorizeContent(ctx context.Context, scope Scope, action wire.Action, prompt string) (wire.ActionAdmission, error)
	VerifyAction(ctx context.Context, scope Scope, admission wire.ActionAdmission) error

	RegisterSource(ctx context.Context, scope Scope) (wire.SourceReceipt, error)
	// ReportUsage sends the charge beside the usage, where an owner is free to ignore it.
	ReportUsage(ctx context.Context, scope Scope, usage wire.Usage, charge wire.Charge) (wire.UsageReceipt, error)
	// Spending and Hold fail with wire.CodeSpendingUnavailable if the owner lacks their routes.
	Spending(ctx context.Context, scope Scope) (wire.SpendingTotal, error)
	Hold(ctx context.Context, scope Scope, event wire.UUID, charge wire.Charge) error

	BeginTurn(ctx context.Context, scope Scope, message wire.SendRequest) (wire.BeginResult, error)
	RecordTurn(ctx context.Context, scope Scope, admission wire.TurnAdmission, evidence wire.TurnObservation) (wire.RecordedTurn, error)
	AccountTurn(ctx context.Context, scope Scope, turn wire.RecordedTurn, receipts []wire.RequiredReceipt, answerParts int) (wire.AccountedTurn, error)
	// DeclareComplete succeeds, too, if the owner lacks the route. The port fills in the authorization.
	DeclareComplete(ctx context.Context, scope Scope, declaration wire.TurnCompleteRequest) error
	// Completion returns nil if the owner lacks the route.
	Completion(ctx context.Context, scope Scope, message wire.UUID) (*wire.TurnCompletion, error)

	RecordGuard(ctx context.Context, scope Scope, guard wire.Guard) (wire.Guard, error)
	RecordZeroProof(ctx context.Context, scope Scope, guard wire.Guard, proof wire.ZeroProof) (wire.ZeroProof, error)
	RecordNoSend(ctx context.Context, scope Scope, denial wire.CreditDenial, proof wire.NoSend) error
	// ReadGuard fails with wire.CodeFixedCreditGuardUnavailable if there is no such record.
	ReadGuard(ctx context.Context, scope Scope, message wire.UUID, fingerprint wire.Hash) (wire.FixedCreditDenial, error)
	ReadDenial(ctx context.Context, scope Scope, dispatch wire.UUID, stage wire.DenialStage) (wire.DenialRecord, error)
	// ReadLimitDenial fails with wire.CodeNumericLimitDenialNotFound if there is no such record.
	ReadLimitDenial(ctx context.Context, scope Scope, attempt wire.UUID) (wire.LimitDenial, error)

	ConfirmSuspend(ctx context.Context, caller Caller, request wire.SuspendRequest) error
	ConfirmResume(ctx context.Context, caller Caller, request wire.ResumeRequest) error
	ConfirmBootstrap(ctx context.Context, caller Caller, request wire.ResumeBootstrap) error
}

// Environment holds the sandbox's lease and startup evidence.
type Environment interface {
	Placement(ctx context.Context, scope Scope) (wire.PlacementReadiness, error)
	Pod(ctx context.Context, scope Scope) (wire.PodObservation, error)
}

// Identity holds the configure, observe and model authorities. Every grant
// after the delivery is verified against the registration and the caller.
type Identity interface {
	// VerifyPending takes audience, the host's configure endpoint.
	VerifyPending(ctx context.Context, caller Caller, delivery wire.ConfigureRequest, audience string) (wire.Grant, error)
	Consume(ctx context.Context, scope Scope) (wire.Grant, error)
	// Exchange and Rotate return a replay, which has no secret, as it came.
	Exchange(ctx context.Context, scope Scope) (wire.Exchange, error)
	Rotate(ctx context.Context, scope Scope) (wire.Exchange, error)
	// VerifyGrant fails with a denial unless the grant is active at that revision.
	VerifyGrant(ctx context.Context, scope Scope) error
	RevokeGrant(ctx context.Context, scope Scope) error

	GrantModel(ctx context.Context, scope Scope, operation wire.UUID) (wire.ModelGrant, error)
	RedeemModel(ctx context.Context, scope Scope, grant wire.ModelGrant) (wire.ModelCredential, error)
	// VerifyModel fails with a denial unless the grant is unchanged.
	VerifyModel(ctx context.Context, scope Scope, grant wire.ModelGrant) error
}

// Material is bytes for Events to keep. Role is set for turn content only.
type Material struct {
	ID    wire.UUID
	Kind  wire.MaterialKind
	Role  wire.Role
	Bytes []byte
}

// JournalPlace is where a page of the journal begins. Its zero value is the start.
type JournalPlace struct {
	// Cursor is that of the page before, and After its last position.
	Cursor string
	After  int64
	// LastTurn lets the owner begin at the last prompt instead of the start, if it can.
	LastTurn bool
}

// Events holds material, the journal and the accounts.
type Events interface {
	Write(ctx context.Context, scope Scope, material Material) (wire.Ack, error)
	// Read returns nil if there is no such material. Any instance of the session may have written it.
	Read(ctx context.Context, scope Scope, id wire.UUID, kind wire.MaterialKind) (*wire.MaterialRead, error)
	WriteAttachments(ctx context.Context, scope Scope, message wire.UUID, attachments []wire.AttachedFile) error
	// Attachments returns nil if the owner lacks the route.
	Attachments(ctx context.Context, scope Scope, message wire.UUID) (*wire.Attachments, error)
	// Journal returns one page. Its positions rise, and it has a new cursor if there is more.
	Journal(ctx context.Context, scope Scope, from JournalPlace) (wire.JournalPage, error)
	// LastPrompts returns nil if the owner lacks the route.
	LastPrompts(ctx context.Context, scope Scope, last int) (*wire.LastPrompts, error)
	// RecordCall succeeds, too, if the owner lacks the route.
	RecordCall(ctx context.Context, scope Scope, record wire.CallRecord, input []byte) error
	// RecordEnding does likewise.
	RecordEnding(ctx context.Context, scope Scope, message wire.UUID, ending wire.TurnEnding) error
	// Calls returns the page that follows a number of records, or nil if the owner lacks the route.
	Calls(ctx context.Context, scope Scope, after int) (*wire.CallPage, error)
	AcknowledgeUsage(ctx context.Context, scope Scope, receipt wire.UsageReceipt) (wire.Accounting, error)
	// Preflight fails unless the reply matches the source. Usage that has no price is for Orchestrator to judge.
	Preflight(ctx context.Context, scope Scope) error
	// SavedConfiguration returns what the suspended host stored, verified against its receipt.
	SavedConfiguration(ctx context.Context, caller Caller, resume wire.ResumeBootstrap) ([]byte, error)
}

// Workspace is the mounted working directory.
type Workspace interface {
	// Hash returns the tree hash.
	Hash(ctx context.Context) (wire.Hash, error)
	// Flush makes the tree durable, then returns its hash.
	Flush(ctx context.Context) (wire.Hash, error)
	// Mount returns what the kernel says of the directory's mount.
	Mount() (wire.MountEvidence, error)
}

// Checkpoints records what turns do to the workspace, so that a person can undo it.
type Checkpoints interface {
	// Attend keeps any undo away until leave, and returns what the model has not heard of earlier ones.
	// rebuiltAt is the journal's position if the session was rebuilt from it, and so has lost what it heard.
	Attend(ctx context.Context, rebuiltAt int64) (news string, leave func(heard bool), err error)
	// Begin returns once the workspace's state is durable. end records what the turn has changed.
	Begin(ctx context.Context, turn wire.UUID, tell func(notice string)) (end func(context.Context) error, err error)
}
