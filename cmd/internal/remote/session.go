package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/inspector"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// Session is one of a user's, as it was listed. It is an [inspector.Source]. Only what is about its files wakes it.
type Session struct {
	api.Session
	server *Server
}

// Name is what a person calls it.
func (s Session) Name() string { return api.ShortName(s.ID) }

// Endpoint is where its messages go.
func (s Session) Endpoint(context.Context) (stack.Endpoint, error) {
	endpoint := s.server.endpoint
	endpoint.ContextID = s.ContextID
	return endpoint, nil
}

// Delete returns once its content and its files are gone.
func (s Session) Delete(ctx context.Context) error { return api.Remove(ctx, s.server.client, s.ID) }

// Report implements [inspector.Source].
func (s Session) Report(ctx context.Context) (inspector.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, inspector.Patience)
	defer cancel()
	status, err := client.Get[api.SessionStatus](ctx, s.server.client, api.SessionPath(s.ID)+api.Status)
	report := inspector.Report{Status: stack.Status{State: stack.Starting, Status: status.Status, Model: status.Model, Workspace: s.Checkout}, Host: status.Host}
	switch {
	case status.Host != nil:
		report.State, report.RecoveryMode = stack.Ready, &status.Host.RecoveryMode
	case status.Serving:
		report.State, report.Problem = stack.Ready, "the host does not report its state"
	case !status.Awake:
		report.State, report.Revoked = stack.Asleep, nil // The host that lost them is gone.
	}
	return report, err
}

// Conversation implements [inspector.Source].
func (s Session) Conversation(ctx context.Context, span owners.Span) (owners.ConversationPage, error) {
	return api.Conversation.Read(ctx, s.server.client, s.ID, span)
}

// Texts implements [inspector.Source].
func (s Session) Texts(ctx context.Context, turn wire.UUID) (owners.Texts, error) {
	return api.Texts.Read(ctx, s.server.client, s.ID, turn)
}

// Calls implements [inspector.Source].
func (s Session) Calls(ctx context.Context, span owners.CallSpan) (owners.CallRun, error) {
	return api.CallRun.Read(ctx, s.server.client, s.ID, span)
}

// Call implements [inspector.Source].
func (s Session) Call(ctx context.Context, record wire.UUID) (owners.CallTexts, error) {
	return api.CallTexts.Read(ctx, s.server.client, s.ID, record)
}

// Journal is the recorded conversation.
func (s Session) Journal(ctx context.Context) ([]owners.JournalEntry, error) {
	return api.ReadJournal(ctx, s.server.client, s.ID)
}

// Actions are Orchestrator's decisions.
func (s Session) Actions(ctx context.Context) ([]owners.ActionRecord, error) {
	return api.Actions.Read(ctx, s.server.client, s.ID, api.None{})
}

// Usage is what it has spent, by turn too.
func (s Session) Usage(ctx context.Context) (owners.UsageReport, error) {
	return api.Usage.Read(ctx, s.server.client, s.ID, api.None{})
}

// Audit is every tool call and connection.
func (s Session) Audit(ctx context.Context) ([]wire.AuditEntry, error) {
	return api.ReadAudit(ctx, s.server.client, s.ID)
}

func (s Session) onHost(path string, query url.Values) string {
	return api.SessionPath(s.ID) + api.OnHost(path) + "?" + query.Encode()
}

// Checkpoints lists the turns that changed files.
func (s Session) Checkpoints(ctx context.Context) ([]wire.ChangeSet, error) {
	return client.Get[[]wire.ChangeSet](ctx, s.server.client, s.onHost(wire.PathCheckpoints, nil))
}

// Changes lists the files that a turn changed.
func (s Session) Changes(ctx context.Context, turn string) ([]wire.ChangedFile, error) {
	return client.Get[[]wire.ChangedFile](ctx, s.server.client, s.onHost(wire.PathChanges, url.Values{wire.QueryTurn: {turn}}))
}

// Patch implements [inspector.Source]. With no turn it has all the work since the seed.
// It writes nothing until it has all, since git apply would take a patch that was cut between two files.
func (s Session) Patch(ctx context.Context, turn string, to io.Writer) (remarks string, _ error) {
	response, err := s.server.client.Stream(ctx, http.MethodGet, s.onHost(wire.PathPatch, url.Values{wire.QueryTurn: {turn}}), "", nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	remarks, _ = url.QueryUnescape(response.Header.Get(wire.HeaderRemarks)) // A host escapes them.
	spool, err := os.CreateTemp("", "agentctl-patch-")
	if err != nil {
		return "", err
	}
	defer spool.Close()
	unnamed := os.Remove(spool.Name())
	size, err := io.Copy(spool, response.Body)
	if err = errors.Join(unnamed, err); err != nil {
		return "", fmt.Errorf("receiving the patch: %w", err)
	} else if size == 0 {
		return remarks, checkpoint.ErrNoChanges
	}
	_, err = io.Copy(to, io.NewSectionReader(spool, 0, size))
	return remarks, err
}
