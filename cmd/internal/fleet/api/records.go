package api

import (
	"context"
	"strconv"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// Record is a route that follows [SessionPath], and reads the owners' records. It is POST In → Out, and wakes no session.
type Record[In, Out any] struct {
	Path   string
	Stored func(owners.Session, In) (Out, error)
}

// None is the argument of a [Record] that has none.
type None struct{}

// What a session's creator can read of it.
var (
	Journal      = Record[int, []owners.JournalEntry]{"/journal", owners.Session.JournalPage}
	Actions      = whole("/actions", owners.Session.Actions)
	Usage        = whole("/usage", owners.Session.UsageReport)
	Conversation = Record[owners.Span, owners.ConversationPage]{"/conversation", owners.Session.Conversation}
	Texts        = Record[wire.UUID, owners.Texts]{"/texts", owners.Session.Texts}
	CallRun      = Record[owners.CallSpan, owners.CallRun]{"/call-run", owners.Session.CallRun}
	CallTexts    = Record[wire.UUID, owners.CallTexts]{"/call-texts", owners.Session.CallTexts}
)

func whole[Out any](path string, stored func(owners.Session) (Out, error)) Record[None, Out] {
	return Record[None, Out]{path, func(s owners.Session, _ None) (Out, error) { return stored(s) }}
}

// Read asks a server.
func (r Record[In, Out]) Read(ctx context.Context, c *client.Client, session wire.UUID, in In) (Out, error) {
	return client.Post[Out](ctx, c, SessionPath(session)+r.Path, in)
}

// ReadJournal reads a session's whole journal.
func ReadJournal(ctx context.Context, c *client.Client, id wire.UUID) ([]owners.JournalEntry, error) {
	return readPages(func(after int) ([]owners.JournalEntry, error) { return Journal.Read(ctx, c, id, after) })
}

// ReadAudit reads a session's whole audit trail.
func ReadAudit(ctx context.Context, c *client.Client, id wire.UUID) ([]wire.AuditEntry, error) {
	return readPages(func(after int) ([]wire.AuditEntry, error) {
		return client.Get[[]wire.AuditEntry](ctx, c, SessionPath(id)+Audit+"?after="+strconv.Itoa(after))
	})
}

// readPages reads a list that may be longer than any response.
func readPages[T any](next func(after int) ([]T, error)) (all []T, _ error) {
	for {
		page, err := next(len(all))
		if all = append(all, page...); err != nil || len(page) == 0 {
			return all, err
		}
	}
}

// Status follows [SessionPath]. It is GET → SessionStatus, and wakes no session.
const Status = "/status"

// SessionStatus is a session as its owners and its host see it.
type SessionStatus struct {
	owners.Status
	Model string `json:"model"`
	// Awake is as in a [Session], and Serving says that a host takes its messages.
	Awake   bool `json:"awake"`
	Serving bool `json:"serving"`
	// Host is left out unless one serves and answers.
	Host *wire.HostState `json:"host,omitzero"`
}
