package httpapi

import (
	"net/http"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/spec/wire"
)

// access is what a route asks of a bearer.
type access int

const (
	authenticated access = iota
	settling             // see settlingGrace
	anonymous
)

// handler returns the body of a reply.
type handler func(*request) ([]byte, error)

type route struct {
	access access
	handle handler
}

type tx = *owners.Tx

const get, post = "GET ", "POST "

// routes has each owner's own, and at Orchestrator the one that answers for three.
func routes(o *owners.Owners) map[owners.Owner]map[string]route {
	all := ownRoutes(o)
	all[owners.Orchestrator][post+wire.PathReads] = route{authenticated, NewCheck(o, unwrapped).together}
	return all
}

func ownRoutes(o *owners.Owners) map[owners.Owner]map[string]route {
	return map[owners.Owner]map[string]route{
		owners.Orchestrator: {
			get + wire.PatternRegistration:   {authenticated, readRegistration},
			get + wire.PatternSkills:         {authenticated, readSkills},
			post + wire.PatternSource:        {authenticated, registerSource},
			post + wire.PathAuthorize:        {authenticated, update(tx.Authorize)},
			post + wire.PathVerifyAction:     {authenticated, view(tx.VerifyAction)},
			post + wire.PathUsage:            {settling, recordUsage},
			post + wire.PathSpending:         {authenticated, view(tx.ReadSpending)},
			post + wire.PathHold:             {authenticated, update(tx.Hold)},
			post + wire.PathTurnBegin:        {authenticated, update(tx.BeginTurn)},
			post + wire.PathTurnObservation:  {authenticated, update(tx.ObserveTurn)},
			post + wire.PathTurnAccounting:   {authenticated, accountTurn},
			post + wire.PathTurnComplete:     {authenticated, update(tx.DeclareComplete)},
			post + wire.PathTurnCompletion:   {authenticated, view(tx.ReadCompletion)},
			post + wire.PathGuardRecord:      {authenticated, update(tx.RecordGuard)},
			post + wire.PathZeroProof:        {authenticated, update(tx.RecordZeroProof)},
			post + wire.PathGuardLookup:      {authenticated, view(tx.ReadGuard)},
			post + wire.PathNoSend:           {authenticated, update(tx.RecordNoSend)},
			post + wire.PathDenialLookup:     {authenticated, view(tx.ReadDenial)},
			post + wire.PathSuspendCurrent:   {authenticated, view(tx.EchoSuspend)},
			post + wire.PathResumeCurrent:    {authenticated, view(tx.EchoResume)},
			post + wire.PathBootstrapCurrent: {authenticated, view(tx.EchoBootstrap)},
		},
		owners.Environment: {get + wire.PatternPlacement: {authenticated, readPlacement}},
		owners.Identity: {
			get + pki.PathDiscovery:       {anonymous, func(*request) ([]byte, error) { return o.Issuer.Discovery() }},
			get + pki.PathKeys:            {anonymous, func(*request) ([]byte, error) { return o.Issuer.Keys() }},
			post + wire.PathVerifyPending: {authenticated, view(tx.VerifyPending)},
			post + wire.PathConsume:       {authenticated, update(tx.Consume)},
			post + wire.PathExchange:      {authenticated, update(tx.Exchange)},
			post + wire.PathSourceVerify:  {authenticated, view(tx.VerifySource)},
			post + wire.PathSourceRotate:  {authenticated, update(tx.Rotate)},
			post + wire.PathSourceRevoke:  {settling, update(tx.RevokeSource)},
			post + wire.PathModelGrant:    {authenticated, update(tx.GrantModel)},
			post + wire.PathModelRedeem:   {authenticated, view(tx.RedeemModel)},
			post + wire.PathModelVerify:   {authenticated, view(tx.VerifyModel)},
		},
		owners.Events: {
			post + wire.PatternMaterial:         {authenticated, writeMaterial},
			post + wire.PatternConfiguration:    {authenticated, writeMaterial},
			get + wire.PatternMaterialRead:      {authenticated, readMaterial},
			get + wire.PatternJournal:           {authenticated, readJournal},
			get + wire.PatternPrompts:           {authenticated, readPrompts},
			post + wire.PatternAttachments:      {authenticated, update(tx.WriteAttachments)},
			get + wire.PatternAttachmentsRead:   {authenticated, readAttachments},
			post + wire.PatternCalls:            {settling, update(tx.RecordCall)},
			post + wire.PatternTurnEndings:      {settling, update(tx.RecordEnding)},
			get + wire.PatternCalls:             {authenticated, readCalls},
			post + wire.PatternUsageAck:         {settling, update(tx.AcknowledgeUsage)},
			post + wire.PatternPreflight:        {authenticated, preflight},
			post + wire.PathResumeConfiguration: {authenticated, view(tx.ReadResumeConfiguration)},
		},
	}
}

func view[In, Out any](rule func(tx, In) (Out, error)) handler {
	return exchange(owners.View[Out], rule)
}

func update[In, Out any](rule func(tx, In) (Out, error)) handler {
	return exchange(owners.Update[Out], rule)
}

// exchange runs a rule from one body to another. Decoding and encoding stay outside the transaction.
func exchange[In, Out any](transact func(owners.Session, func(tx) (Out, error)) (Out, error), rule func(tx, In) (Out, error)) handler {
	return func(r *request) ([]byte, error) {
		in, err := Decode[In](r.Request)
		if err != nil {
			return nil, err
		}
		return encode(transact(r.session, func(t tx) (Out, error) { return rule(t, in) }))
	}
}

func encode[Out any](out Out, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return wire.Encode(out)
}

// The rest take something from the path, the query or a header.

func (r *request) instance() wire.UUID { return r.pathID("runtimeInstanceId") }

func readRegistration(r *request) ([]byte, error) {
	return encode(owners.View(r.session, func(t tx) (wire.Registration, error) { return t.ReadRegistration(r.instance()) }))
}

func readSkills(r *request) ([]byte, error) {
	skills, err := owners.View(r.session, func(t tx) (owners.TaggedSkills, error) {
		return t.ReadSkills(r.instance(), r.Header.Get("If-None-Match"))
	})
	if err != nil {
		return nil, err
	}
	r.replyHeader.Set("Etag", skills.Tag)
	if skills.Set == nil {
		r.status = http.StatusNotModified
		return nil, nil
	}
	return wire.Encode(skills.Set)
}

func readPlacement(r *request) ([]byte, error) {
	return encode(owners.View(r.session, func(t tx) (wire.PlacementReadiness, error) {
		return t.ReadPlacement(r.PathValue("projectId"), r.PathValue("runId"), r.PathValue("environmentId"), r.PathValue("profileId"))
	}))
}

func readMaterial(r *request) ([]byte, error) {
	kind, err := wire.ParseEnum[wire.MaterialKind](r.PathValue("kind"))
	if err != nil {
		return nil, wire.Errorf(wire.CodeRequestInvalid, "the kind %w", err)
	}
	return encode(owners.View(r.session, func(t tx) (wire.MaterialRead, error) { return t.ReadMaterial(r.pathID("eventId"), kind) }))
}

func readAttachments(r *request) ([]byte, error) {
	return encode(owners.View(r.session, func(t tx) (wire.Attachments, error) { return t.ReadAttachments(r.pathID("messageId")), nil }))
}

func readJournal(r *request) ([]byte, error) {
	query := r.URL.Query()
	return encode(owners.View(r.session, func(t tx) (wire.JournalPage, error) {
		cursor := query.Get("cursor")
		if cursor == "" && r.Header.Get(wire.HeaderLastTurn) == "true" {
			cursor = t.LastTurnCursor()
		}
		return t.ReadJournal(cursor, query.Get("limit"))
	}))
}

func readPrompts(r *request) ([]byte, error) {
	return encode(owners.View(r.session, func(t tx) (wire.LastPrompts, error) { return t.ReadPrompts(r.URL.Query().Get("last")) }))
}

func readCalls(r *request) ([]byte, error) {
	return encode(owners.View(r.session, func(t tx) (wire.CallPage, error) { return t.ReadCalls(r.URL.Query().Get("after")) }))
}

func registerSource(r *request) ([]byte, error) {
	return update(func(t tx, asked wire.SourceRequest) (wire.SourceReceipt, error) {
		return t.RegisterSource(r.instance(), asked)
	})(r)
}

func preflight(r *request) ([]byte, error) {
	return view(func(t tx, asked wire.PreflightRequest) (wire.Preflight, error) {
		return t.Preflight(r.instance(), asked)
	})(r)
}

func accountTurn(r *request) ([]byte, error) {
	return update(func(t tx, asked wire.AccountingRequest) (wire.AccountedTurn, error) {
		return t.AccountTurn(asked, r.Header.Get(wire.HeaderAnswerParts))
	})(r)
}

func writeMaterial(r *request) ([]byte, error) {
	return update(func(t tx, w wire.MaterialWrite) (wire.Ack, error) {
		if r.URL.Path != wire.MaterialWritePath(r.PathValue("sessionId"), w.Kind) {
			return wire.Ack{}, wire.Errorf(wire.CodeRequestInvalid, "that kind of material goes to the other route")
		}
		return t.WriteMaterial(w)
	})(r)
}
