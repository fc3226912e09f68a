package openapi

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

var host = api{
	title: "AgentHost",
	description: `The routes that Orchestrator calls on a host. They follow Agentweaver's protocol, and have never been
tried against a live Agentweaver installation. What that protocol lacks is marked ` + addition + `.

The host also serves A2A 1.0 under /a2a, with its card at /.well-known/agent-card.json. Those routes are
defined by the standard (https://a2a-protocol.org) and by docs/a2a.md, not here.

An authenticated request must use HTTPS and name the host and port of the configure endpoint. Its body
has at most 2 MiB and 16 levels, and no unknown member. The schemas give the form that is written; the
host also reads names and enums in any case, enums as numbers and numbers in quotes, and takes a missing
member for zero. An unknown route gives 404, and another method 405, with the usual error body.
docs/reference/errors.md has the cause and the remedy of each code.

A bearer is a JWT with an expiry, signed by one of the issuer's published RSA, ECDSA or Ed25519 keys. While the
issuer is down the last keys stay in use, and a token that they do not verify gets 503, not 401. Headers
may have 32 KiB and take 10 s to arrive, and a JSON body a minute.

Call configure, then activate, then send turns; in a workflow, prepare a dispatch under the message's ID first.
To move a session, suspend it; then, on a new host, call workspace/resume, configure and activate. After a crash,
register a new host under the next fence. Orchestrator judges the caller of a repeated message first, so one
that it denies gets 403 in place of the first result. A host that no longer remembers a message compares only
its text, and one that was replaced cannot see what its successor sent.
`,
	top: object{"servers", list(object{"url", "https://{authority}", "variables", object{"authority", object{"default", "localhost:8443"}}})},
	operations: slices.Concat(
		tagged("Health",
			get[wire.Health](wire.PathLive, "live", "The process lives.").public(),
			get[wire.Health](wire.PathReady, "ready", "The prerequisites hold now. This authorises nothing.").public().
				or(http.StatusServiceUnavailable, "Not ready. The body is empty."),
			get[wire.Readiness](wire.PathReadiness, "readiness", "Read a current readiness receipt."),
			get[wire.ReadinessEvidence](wire.PathReadinessEvidence, "readinessEvidence", "Read a readiness receipt with the evidence of the pod and the workspace's mount.").
				note("It needs AGENTWEAVER_HOST_POD_UID, and a workspace that is a mount of its own."),
			get[wire.HostState](wire.PathState, "state", "Read what each machine is doing.").ours().
				note("It asks no owner, so it answers during an outage, before activation and after revocation. "+
					"Before a delivery any valid token may read it; after, only the binding's actor and the retained bearer's subject, "+
					"and not with a token whose optional claim agenthost_session is another session's ID. "+
					"It has the last 64 transitions, the last 16 turns that ended and the first 16 that are open.")),
		tagged("Bootstrap",
			post[wire.ConfigureRequest, wire.DeliveryReceipt](wire.PathConfigure, "configure", "Deliver the configure credential."),
			post[wire.ActivateRequest, wire.Readiness](wire.PathActivate, "activate", "Spend the delivery and open the session.").
				note("A process activates once. An exact repeat returns the receipt."),
			post[wire.RefreshRequest, wire.RefreshReceipt](wire.PathRefresh, "refresh", "Rotate the observe grant.").
				note("The host retains this request's bearer. Later proofs must name the new revision.")),
		tagged("Turns",
			post[wire.SendRequest, wire.SendResponse](wire.PathSend, "send", "Run a turn and wait for its answer.").
				note(fmt.Sprintf("The text is not blank, has at most %d bytes, and no control character but tab, CR and LF. "+
					"An exact repeat gets the first one's result. Hanging up does not stop the turn.", wire.MaxPromptBytes)),
			post[wire.GuardReadRequest, wire.FixedCreditDenial](wire.PathGuardRead, "readGuard", "Read the record of a message that a credit limit of zero stopped."),
			post[wire.LimitDenialReadRequest, wire.LimitDenial](wire.PathLimitDenialRead, "readLimitDenial", "Read the record of an action that met a limit on turns or tool calls.").
				note("If there is none, the status is 404."),
			post[wire.DenialReadRequest, wire.DenialRecord](wire.PathDenialRead, "readDenial", "Read the record of a dispatch that was denied for spent credit.")),
		tagged("Workspace",
			post[archive, wire.Seed](wire.PathSeed, "seed", "Fill an empty workspace from a tar archive, before the first turn.").ours().
				takes(parameter("query", wire.QuerySubfolder, "The archive's path in the sender's repository, where the paths of a patch must start.", object{"type", "string"})).
				note(fmt.Sprintf("It may unpack to %d entries and %d bytes. All of it is taken, or none.", wire.MaxSeedEntries, wire.MaxSeedBytes)),
			get[patch](wire.PathPatch, "patch", "Read a turn's changes as a patch, or all since the seed.").ours().takes(turnParameter).
				sets(wire.HeaderRemarks, object{"description", "What a person should know about it, escaped as in a query.", "schema", object{"type", "string"}}),
			get[[]wire.ChangedFile](wire.PathChanges, "changes", "List the files that a turn changed, or the last that changed any.").ours().takes(turnParameter),
			get[[]wire.ChangeSet](wire.PathCheckpoints, "checkpoints", "List the turns that changed files.").ours()),
		tagged("Suspension",
			post[wire.SuspendRequest, wire.SuspendReceipt](wire.PathSuspend, "suspend", "Drain the turns, save the session and flush the workspace."),
			post[wire.ResumeRequest, wire.ResumeReceipt](wire.PathWorkspaceResume, "verifyWorkspace", "Verify a restored workspace, on a new host.").
				note("Then configure, and activate with resumeBootstrap."),
			post[wire.ResumeBootstrap, wire.ResumeStateReceipt](wire.PathResumeState, "resumeState", "Ask how far a resume has come.")),
	),
	closed:     func(s shape) bool { return s.inRequest || !s.keepsUnknown },
	common:     hostCommon,
	components: hostComponents,
}

var turnParameter = parameter("query", wire.QueryTurn, "A message ID, or its start.", object{"type", "string"})

var refusals = []struct {
	status   int
	meaning  string
	postOnly bool
}{
	{http.StatusBadRequest, "The input is invalid.", false},
	{http.StatusUnauthorized, "The bearer is missing or invalid.", false},
	{http.StatusForbidden, "Authority is missing, or a limit was reached.", false},
	{http.StatusConflict, "It conflicts with what has happened; repeating it does not help.", true},
	{http.StatusRequestEntityTooLarge, "The body is too large.", true},
	{http.StatusUnsupportedMediaType, "The body is not plain JSON.", true},
	{http.StatusTooManyRequests, "Too many turns or requests are waiting.", false},
	{http.StatusServiceUnavailable, "An owner, the startup or the execution failed.", false},
}

func responseName(status int) string { return strings.ReplaceAll(http.StatusText(status), " ", "") }

func hostCommon(o operation) (parameters []any, responses object) {
	for _, r := range refusals {
		if o.request != nil || !r.postOnly {
			responses = responses.with(strconv.Itoa(r.status), ref("responses", responseName(r.status)))
		}
	}
	return sharedParameterRefs, responses
}

func hostComponents(s *schemas) object {
	var responses object
	for _, r := range refusals {
		headers := object{wire.HeaderDetail, ref("headers", "Detail"), wire.HeaderSent, ref("headers", "Sent")}
		switch r.status {
		case http.StatusUnauthorized:
			headers = headers.with("WWW-Authenticate", object{"required", true, "schema", oneOf("Bearer")})
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			headers = headers.with("Retry-After", ref("headers", "RetryAfter"))
		}
		codes := slices.DeleteFunc(wire.Codes(), func(c wire.Code) bool { return c.Status() != r.status })
		body := object{"allOf", list(like[wire.ErrorBody](s), object{"properties", object{"code", oneOf(codes...)}})}
		responses = responses.with(responseName(r.status), response(r.meaning, body, headers...))
	}
	return object{
		"parameters", sharedParameters(s),
		"headers", object{
			"NoStore", noStore,
			"Detail", object{"description", "The cause, for a person.", addition, true,
				"schema", object{"type", "string", "pattern", "^[ -~]{1,512}$"}},
			"Sent", object{"description", "On every error of a send: whether the model has seen the message.", addition, true,
				"schema", like[wire.Sent](s)},
			"RetryAfter", object{"description", "Seconds to wait.", addition, true, "required", true,
				"schema", object{"type", "integer", "minimum", 1}},
		},
		"responses", responses,
	}
}
