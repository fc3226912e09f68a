package openapi

import (
	"net/http"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

var owners = api{
	title: "AgentHost's owners",
	description: `The routes that a host calls. Each operation's tag names its owner, and each owner has an https origin
of its own. They follow Agentweaver's protocol, and have never been tried against a live Agentweaver
installation. What is marked ` + addition + ` is optional: docs/owners.md says what happens without it.

The host has no identity, and sends a caller's bearer. It uses no proxy, follows no redirect, waits 20 s
for a call, and checks that each reply answers its request. Hashes cover members in the order given here.

Every owner must accept that bearer; owners may share an origin. They must refuse a write under an old fence,
make a repeated call harmless, and store durably before they acknowledge, since the host keeps no copy. A replayed
exchange or rotation must give no secret. Every reply needs Cache-Control: no-store, also a 304 or a 404. A 401,
403 or 409 in an authority check stops the host for good, and a check runs every 500 ms while the model works.

All owners need the routes for the registration, skills, actions, source, usage, placement, grants, material,
configuration and journal. A workflow adds turns/begin with its evidence and accounting; a hard credit limit the
denials, their proofs and the cost preflight; suspend and resume the require-current echoes and the saved
configuration. A registration comes back inside requests, so one with a member that the host does not know
cannot be activated.

An object that allows further members may have them in a reply. The host keeps those of the records that it
sends back, and drops the rest. It also reads names and enums in any case, and enums as numbers.
`,
	top: object{"tags", list(
		object{"name", wire.OwnerOrchestrator, "description", "The registration, skills, admission and usage receipts."},
		object{"name", wire.OwnerEnvironment, "description", "The sandbox's lease, image and startup evidence."},
		object{"name", wire.OwnerIdentity, "description", "The configure, observe and model grants."},
		object{"name", wire.OwnerEvents, "description", "Turn content, the cache, the journal and accounting."},
	)},
	operations: slices.Concat(
		tagged(string(wire.OwnerOrchestrator), orchestrator...),
		tagged(string(wire.OwnerEnvironment), get[wire.PlacementReadiness](wire.PatternPlacement, "readPlacement", "Read the lease and the sandbox's state.").note(inEveryCheck),
			get[wire.PodObservation](wire.PatternPod, "readPod", "Read the sandbox's pod.").note("Called only for a caller who asks the host for readiness evidence.")),
		tagged(string(wire.OwnerIdentity), identity...),
		tagged(string(wire.OwnerEvents), events...),
	),
	closed: func(s shape) bool { return s.inRequest && !s.keepsUnknown },
	common: func(operation) ([]any, object) {
		return sharedParameterRefs, object{"4XX", ref("responses", "Refused"), "5XX", ref("responses", "Unavailable")}
	},
	components: func(s *schemas) object {
		body := content(like[wire.OwnerErrorBody](s))
		return object{
			"parameters", sharedParameters(s),
			"headers", object{"NoStore", noStore},
			"responses", object{
				"Refused", object{"description", "401 and 403 deny, and 409 is a conflict. 408 and 429 count as 5XX. The status decides; the body only adds a reason.", "content", body},
				"Unavailable", object{"description", "No verdict. The host waits, and repeats the call if that is safe.", "content", body},
			},
		}
	},
}

const (
	inEveryCheck = "Part of every authority check."
	repeatable   = "A repeat must return the first result."
	echoed       = "The reply must be the request, unchanged."
	noReplay     = "A replay carries no secret, so a lost reply ends the host."
	lacksRoute   = "An owner that lacks the route answers 404 or 405."
	forBudget    = "Called only where the conversation has a budget. " + lacksRoute + " Such a host then takes no turn."
)

var plainString = object{"type", "string"}

var orchestrator = []operation{
	get[wire.Registration](wire.PatternRegistration, "readRegistration", "Read the registration.").
		note(inEveryCheck + " Read with a caller's bearer, it also decides whether that caller is let in."),
	get[wire.SkillSet](wire.PatternSkills, "readSkills", "Read the assigned skills.").note(inEveryCheck).
		takes(parameter("header", "If-None-Match", "The ETag of the set that was read at activation.", plainString).with(addition, true)).
		sets("ETag", object{addition, true, "schema", plainString}).
		or(http.StatusNotModified, "The skills are unchanged."),
	post[wire.Action, wire.ActionAdmission](wire.PathAuthorize, "authorize", "Decide on a turn or a tool call.").
		note(repeatable + " An eventId counts against a limit once."),
	post[wire.ActionContent, wire.ActionAdmission](wire.PathAuthorizeContent, "authorizeContent", "Decide on a turn, with its prompt.").
		note("Called only after authorize has answered 428."),
	post[wire.LimitDenialLookup, wire.LimitDenialRecord](wire.PathLimitDenialLookup, "lookUpLimitDenial", "Read the record of an action that met a limit on turns or tool calls.").
		note("Called only for a caller who asks the host for it."),
	post[wire.ActionAdmission, wire.ActionAdmission](wire.PathVerifyAction, "verifyAction", "Confirm that a decision still holds.").note(echoed),
	post[wire.SourceRequest, wire.SourceReceipt](wire.PatternSource, "registerSource", "Register the native session.").note(repeatable),
	post[wire.UsageRequest, wire.UsageReceipt](wire.PathUsage, "reportUsage", "Record what one model request used.").note(repeatable).
		takes(parameter("header", wire.HeaderCharge, "The request's Charge, as JSON. It replaces any hold with the usage's eventId.", plainString).with(addition, true)),
	post[wire.SpendingRequest, wire.SpendingTotal](wire.PathSpending, "readSpending", "Read the sum of the session's charges, holds included.").ours().note(forBudget),
	post[wire.HoldRequest, wire.Charge](wire.PathHold, "hold", "Charge the most that a model request may cost, before it leaves.").ours().
		note(repeatable + " A hold that comes after its usage changes nothing. " + forBudget),
	post[wire.BeginRequest, wire.BeginResult](wire.PathTurnBegin, "beginTurn", "Admit a workflow turn, or deny it for spent credit.").
		note("A message that has begun before gets 409."),
	post[wire.TurnObservationRequest, wire.RecordedTurn](wire.PathTurnObservation, "recordTurn", "Record a workflow turn's evidence.").note(repeatable),
	post[wire.AccountingRequest, wire.AccountedTurn](wire.PathTurnAccounting, "accountTurn", "Complete a workflow turn.").note(repeatable).
		takes(parameter("header", wire.HeaderAnswerParts, "How many parts the stored answer has.", object{"type", "integer", "minimum", 0}).with(addition, true)),
	post[wire.TurnCompleteRequest, wire.TurnCompletion](wire.PathTurnComplete, "declareComplete", "Declare what completes a turn outside a workflow.").ours().
		note("The turn is completed once every part is stored and all the named usage is acknowledged. " + lacksRoute),
	post[wire.TurnCompletionRequest, wire.TurnCompletion](wire.PathTurnCompletion, "readCompletion", "Ask whether any host of the session completed a turn.").ours().
		note("An unknown message has the state unknown, never a 404. The host also asks once at activation. " + lacksRoute),
	post[wire.GuardRequest, wire.Guard](wire.PathGuardRecord, "recordGuard", "Record that a credit limit of zero stopped a message.").note(repeatable),
	post[wire.ZeroProofRequest, wire.ZeroProof](wire.PathZeroProof, "recordZeroProof", "Record the proof that this message was not sent.").note(repeatable),
	post[wire.GuardLookup, wire.FixedCreditDenial](wire.PathGuardLookup, "readGuard", "Read that record and its proof.").
		or(http.StatusNotFound, "There is no such record."),
	post[wire.NoSendRequest, wire.NoSend](wire.PathNoSend, "recordNoSend", "Record the proof that a denied dispatch was not sent.").note(repeatable),
	post[wire.DenialLookup, wire.DenialRecord](wire.PathDenialLookup, "readDenial", "Read a dispatch's denial and its proof."),
	post[wire.SuspendRequest, wire.SuspendRequest](wire.PathSuspendCurrent, "confirmSuspend", "Confirm that a suspend is current.").note(echoed),
	post[wire.ResumeRequest, wire.ResumeRequest](wire.PathResumeCurrent, "confirmResume", "Confirm that a resume is current.").note(echoed),
	post[wire.ResumeBootstrap, wire.ResumeBootstrap](wire.PathBootstrapCurrent, "confirmBootstrap", "Confirm that an attempt to resume is current.").note(echoed),
	post[wire.Reads, wire.ReadReplies](wire.PathReads, "readTogether", "Answer all the reads of an authority check, also Environment's and Identity's.").ours().
		note("Called only at the host's ChecksAddress, with up to 8 reads. Each gets the status and the body that its own route would give."),
}

// The parts of OpenID Connect discovery that the host needs.
type (
	Discovery struct {
		Issuer string `json:"issuer"`
		Keys   URL    `json:"jwks_uri"`
	}
	KeySet struct {
		Keys []Key `json:"keys"`
	}
	Key struct {
		Type string `json:"kty"`
	}
)

var identity = []operation{
	post[wire.VerifyPendingRequest, wire.Grant](wire.PathVerifyPending, "verifyPending", "Confirm that a delivered configure grant is unspent."),
	post[wire.Auth, wire.Grant](wire.PathConsume, "consume", "Spend the configure grant.").note(repeatable),
	post[wire.Auth, wire.Exchange](wire.PathExchange, "exchange", "Trade the spent grant for the observe grant.").note(noReplay),
	post[wire.Auth, wire.Grant](wire.PathSourceVerify, "verifyGrant", "Confirm that the observe grant holds.").note(inEveryCheck),
	post[wire.Auth, wire.Exchange](wire.PathSourceRotate, "rotate", "Give the observe grant its next revision and secret.").note(noReplay),
	post[wire.Auth, wire.Grant](wire.PathSourceRevoke, "revokeGrant", "Revoke the observe grant."),
	post[wire.ModelGrantRequest, wire.ModelGrant](wire.PathModelGrant, "grantModel", "Grant the use of the bound model.").note(repeatable),
	post[wire.ModelReceiptRequest, wire.ModelCredential](wire.PathModelRedeem, "redeemModel", "Hand out the model's key or token.").
		note("Called again halfway through the life of a credential that ends before its grant."),
	post[wire.ModelReceiptRequest, wire.ModelGrant](wire.PathModelVerify, "verifyModel", "Confirm that the model grant holds.").note(inEveryCheck),
	get[Discovery]("/.well-known/openid-configuration", "discover", "OpenID Connect discovery.").public().
		note("Served under the host's Authentication:Authority, which need not be Identity."),
	get[KeySet]("/.well-known/jwks.json", "readKeys", "The keys that sign bearers.").public().note("The path is whatever jwks_uri says."),
}

var events = []operation{
	post[wire.MaterialWrite, wire.Ack](wire.PatternMaterial, "writeMaterial", "Store turn content or a piece of the cache, of 1 byte to 1 MiB.").
		note(repeatable + " Other bytes under the same eventId get 409."),
	post[wire.MaterialWrite, wire.Ack](wire.PatternConfiguration, "writeConfiguration", "Store the activation's configuration.").note(repeatable),
	get[wire.MaterialRead](wire.PatternMaterialRead, "readMaterial", "Read stored material.").
		or(http.StatusNotFound, "There is none. The host takes this as proof that a message was never sent."),
	post[wire.AttachmentsWrite, wire.Attachments](wire.PatternAttachments, "writeAttachments", "Store the images of a message: up to 20, of 16 MiB in all.").ours().
		note(repeatable + " Others under the same messageId get 409. The body may have 24 MiB."),
	get[wire.Attachments](wire.PatternAttachmentsRead, "readAttachments", "List the images of a message, which may have none.").ours().
		note(lacksRoute + " The host then refuses a message with images."),
	get[wire.JournalPage](wire.PatternJournal, "readJournal", "Read a page of the journal.").takes(
		parameter("query", "limit", "The most events to return.", object{"type", "integer", "minimum", 1}),
		parameter("query", "cursor", "The nextCursor of the page before.", plainString),
		parameter("header", wire.HeaderLastTurn, "If true, a page with no cursor may begin at the journal's last prompt.", object{"type", "boolean"}).with(addition, true)),
	get[wire.LastPrompts](wire.PatternPrompts, "readPrompts", "List the journal's last prompts, in its order.").ours().
		note("earlier has the number of those left out, and the latest of their times. " + lacksRoute + " The host then reads the whole journal to list tasks.").takes(
		parameter("query", "last", "How many to return, if there are so many.", object{"type", "integer", "minimum", 1, "maximum", wire.MaxLastPrompts, "default", wire.MaxLastPrompts})),
	post[wire.CallRecordWrite, wire.CallRecordAck](wire.PatternCalls, "recordCall", "Add a tool call or a connection to the audit trail, or give its outcome.").ours().
		note("A record only moves on: from asking, to may have run, to any other outcome. A write that would not move it succeeds and changes nothing. " + lacksRoute),
	get[wire.CallPage](wire.PatternCalls, "readCalls", "Read a page of the audit trail.").ours().note(lacksRoute).takes(
		parameter("query", "after", "How many records to pass over.", object{"type", "integer", "minimum", 0})),
	post[wire.TurnEndingWrite, wire.TurnEndingAck](wire.PatternTurnEndings, "recordEnding", "Say why a turn failed or was canceled.").ours().
		note("The host tries once, also after it has lost its authority. " + lacksRoute),
	post[wire.UsageAckRequest, wire.UsageAck](wire.PatternUsageAck, "acknowledgeUsage", "Account for one of Orchestrator's usage receipts.").note(repeatable),
	post[wire.PreflightRequest, wire.Preflight](wire.PatternPreflight, "preflight", "Ask whether the model can be priced.").
		note("Only for a hosted model with a hard credit limit above zero."),
	post[wire.ResumeBootstrap, wire.MaterialRead](wire.PathResumeConfiguration, "readConfiguration", "Read the configuration that a suspension saved."),
}
