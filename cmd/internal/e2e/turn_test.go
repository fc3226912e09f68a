package e2e

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// inOrder requires that each call end before the next begins.
func (r rig) inOrder(points []point, calls ...callName) {
	r.Helper()
	for i, next := range calls[1:] {
		ended, began := slices.Index(points, after(calls[i])), slices.Index(points, before(next))
		if ended < 0 || began < ended {
			r.Errorf("%s did not end before %s began: %v", calls[i], next, points)
		}
	}
}

// checkedBetween requires that a whole authority check lie in points[from:to].
func (r rig) checkedBetween(points []point, from, to int) {
	r.Helper()
	between := points[from:to]
	for _, witness := range witnesses {
		whole := func(p point) bool {
			return p.call == witness && p.stage == ownerstest.Before && slices.Contains(between, point{ownerstest.After, witness, p.nth})
		}
		if !slices.ContainsFunc(between, whole) {
			r.Errorf("there was no %s after %v", witness, points[from])
		}
	}
}

// tracedTurn runs a turn. It returns the owners' points, and how many had been passed when the model was called.
func (r rig) tracedTurn() (points []point, sentAt int) {
	r.Helper()
	calls, sent := r.record(), make(chan int, 1)
	r.Scripted.SetScript(func(request *scripted.Request) scripted.Reply {
		sent <- len(calls.points())
		return obey(request)
	})
	r.answers(message("hello"))
	must.Equal(r, "the journal", r.texts(), []string{"hello", answerTo("hello")})
	r.ledgerBalances()
	return calls.points(), <-sent
}

func TestAWorkflowTurnTakesItsStepsInOrder(t *testing.T) {
	t.Parallel()
	r := start(t, noPoll)
	points, sentAt := r.tracedTurn()
	r.inOrder(points, readPlacement, wire.PathAuthorize, wire.PathTurnBegin, wire.PathVerifyAction, writePrompt,
		wire.PathTurnObservation, writeAnswer, wire.PathTurnAccounting)
	r.inOrder(points, wire.PathTurnObservation, writeCache, wire.PathTurnAccounting)
	r.inOrder(points, wire.PathUsage, acknowledgeUsage, wire.PathTurnAccounting)

	index := func(p point) int { return slices.Index(points, p) }
	r.checkedBetween(points, index(after(wire.PathTurnBegin)), index(before(writePrompt)))
	r.checkedBetween(points, index(after(writePrompt)), sentAt)
	r.checkedBetween(points, index(after(wire.PathTurnObservation)), index(before(writeAnswer)))
	r.checkedBetween(points, index(after(wire.PathTurnAccounting)), len(points))
}

func TestATurnOutsideAWorkflowIsAuthorisedAndStoredButNotDispatched(t *testing.T) {
	t.Parallel()
	r := start(t, noPoll, unbound)
	points, sentAt := r.tracedTurn()
	r.inOrder(points, readPlacement, wire.PathAuthorize, wire.PathVerifyAction, writePrompt, writeAnswer)
	r.inOrder(points, writePrompt, writeCache)
	r.checkedBetween(points, slices.Index(points, after(writePrompt)), sentAt)
	r.checkedBetween(points, slices.Index(points, after(acknowledgeUsage)), len(points))
	for _, call := range []callName{wire.PathTurnBegin, wire.PathTurnObservation, wire.PathTurnAccounting} {
		must.Equal(r, "calls of "+string(call), count(points, before(call)), 0)
	}
}

func TestAnswersOfAnySizeAreStoredAndReplayed(t *testing.T) {
	each(t, turnPaths, func(t *testing.T, path option) {
		r := start(t, path)
		answers := map[stack.Message]string{}
		for _, text := range []string{"", "naïve \"text\"\x00\n<b>", strings.Repeat("é€ ", wire.MaxMaterialBytes/5)} {
			m := message("say it")
			r.Scripted.SetScript(scripted.Always(scripted.Say(text)))
			must.OK(r, r.send(m))
			answers[m] = text
		}
		r.replace()
		for m, want := range answers {
			got, err := r.Send(t.Context(), m)
			must.OK(r, err)
			must.Equal(r, "the stored answer", got, want)
		}
	})
}

// post sends a body as it is.
func (r rig) post(caller *client.Client, path, body string) (status int, header http.Header, reply string) {
	r.Helper()
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, caller.URL+path, strings.NewReader(body))
	must.OK(r, err)
	request.Header.Set("Authorization", "Bearer "+caller.Token.Reveal())
	request.Header.Set("Content-Type", "application/json")
	response, err := caller.Transport.RoundTrip(request)
	must.OK(r, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must.OK(r, err)
	must.Equal(r, "Cache-Control", response.Header.Get("Cache-Control"), "no-store")
	return response.StatusCode, response.Header, string(data)
}

func encode[Body any](r rig, body Body) string {
	r.Helper()
	data, err := wire.Encode(body)
	must.OK(r, err)
	return string(data)
}

func TestBadInputIsNamedAndNothingIsStoredOrSent(t *testing.T) {
	t.Parallel()
	r := start(t)
	m := message("PROMPT")
	good := encode(r, m.Request(r.Host().Proof()))
	swap := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	for name, c := range map[string]struct {
		body   string
		status int
		cause  string
	}{
		"malformed":       {good[:len(good)/2], 400, "ends early"},
		"unknown field":   {swap(`"role"`, `"colour":1,"role"`), 400, "colour"},
		"duplicate field": {swap(`"role"`, `"role":"user","role"`), 400, "duplicate"},
		"invalid UTF-8":   {swap("PROMPT", "\xff"), 400, "UTF-8"},
		"oversize body":   {good + strings.Repeat(" ", wire.MaxBodyBytes+1-len(good)), 413, "over"},
		"oversize prompt": {swap("PROMPT", strings.Repeat("x", wire.MaxPromptBytes+1)), 400, "limit"},
		"empty prompt":    {swap("PROMPT", ""), 400, "text"},
		"wrong context":   {swap(`"contextId":"`, `"contextId":"other`), 400, "contextId"},
		"two parts":       {swap(`"parts":[`, `"parts":[{"kind":"text","text":"x"},`), 400, "exactly one"},
		"no ID":           {swap(m.ID.String(), uuid.Nil.String()), 400, "messageId"},
		"unknown mode":    {swap(`"enqueue"`, `"later"`), 400, "deliveryMode"},
		"another grant":   {swap(r.Host().Proof().SourceGrantID.String(), uuid.NewString()), 403, "grant"},
		"another fence":   {swap(`"executionFence":1`, `"executionFence":2`), 403, "registration"},
	} {
		r.step(name, func(r rig) {
			status, header, _ := r.post(r.Host().Client(), wire.PathSend, c.body)
			must.Equal(r, "the status", status, c.status)
			must.Equal(r, wire.HeaderSent, header.Get(wire.HeaderSent), "no")
			must.Contain(r, header.Get(wire.HeaderDetail), c.cause)
		})
	}
	must.Equal(r, "the journal", r.texts(), nil)
	must.Equal(r, "model requests", r.Scripted.Count(), 0)
	r.answers(m)
}

func TestAnExpiredBearerIsRefusedAndTheHostGoesOn(t *testing.T) {
	t.Parallel()
	r := start(t)
	expired, err := r.Owners.IssueBearer(-must.Patience * 10)
	must.OK(r, err)
	caller := r.Host().Client()
	caller.Token = expired.Token
	_, err = caller.Send(t.Context(), message("hello").Request(r.Host().Proof()))
	r.fails(err, wire.CodeUnauthenticated, wire.SentNo)
	must.Equal(r, "model requests", r.Scripted.Count(), 0)
	r.works()
}

func TestOneMessageIDMakesOneSend(t *testing.T) {
	each(t, turnPaths, func(t *testing.T, path option) {
		r := start(t, path)
		m, thinking := marking("once"), r.holdModel()
		var copies []<-chan error
		for range 50 {
			copies = append(copies, r.Begin(m))
		}
		conflicts := func() {
			r.fails(r.send(stack.Message{ID: m.ID, Text: "other text"}), wire.CodeA2AMessageConflict, wire.SentNo)
			r.fails(r.send(stack.Message{ID: m.ID, Text: m.Text, ReadOnly: true}), wire.CodeA2AMessageConflict, wire.SentNo)
		}
		must.Receive(r, "the model", thinking.reached)
		conflicts()
		thinking.release()
		for _, result := range copies {
			must.OK(r, must.Receive(r, "a copy's answer", result))
		}
		conflicts()
		r.answers(m)
		must.Equal(r, "model requests", r.Scripted.Count(), 2)
		must.Equal(r, "runs of the tool", r.ran("once"), 1)
		must.Equal(r, "the journal", r.texts(), []string{m.Text, answerTo(m.Text)})
	})
}

func TestATurnOutlivesItsCallersConnection(t *testing.T) {
	t.Parallel()
	r := start(t)
	m, thinking := message("hello"), r.holdModel()
	ctx, hangUp := context.WithCancel(t.Context())
	first := harness.Background(func() error {
		_, err := r.Send(ctx, m)
		return err
	})
	must.Receive(r, "the model", thinking.reached)
	hangUp()
	must.Equal(r, "the first call's error", must.Receive(r, "the first call", first), context.Canceled)
	thinking.release()
	r.answers(m)
	must.Equal(r, "model requests", r.Scripted.Count(), 1)
}

func TestTheQueueIsBoundedAndImmediateWorkGoesFirst(t *testing.T) {
	t.Parallel()
	r := start(t, func(o *stack.Options) { o.MaxPending = 3 })
	thinking := r.holdModel()
	turns := []<-chan error{r.Begin(message("running"))}
	must.Receive(r, "the model", thinking.reached)
	for i, m := range []stack.Message{message("second"), message("third"), {Text: "urgent", Mode: wire.DeliveryImmediate}} {
		turns = append(turns, r.Begin(m))
		r.awaitMachines(i+1, "turn", "queued")
	}

	late := message("late")
	status, header, body := r.post(r.Host().Client(), wire.PathSend, encode(r, late.Request(r.Host().Proof())))
	must.Equal(r, "the status", status, http.StatusTooManyRequests)
	must.Equal(r, "Retry-After", header.Get("Retry-After"), "1")
	must.Contain(r, body, string(wire.CodeA2APendingCapacityExceeded))
	must.Equal(r, "model requests", r.Scripted.Count(), 1)

	thinking.release()
	for _, turn := range turns {
		must.OK(r, must.Receive(r, "a queued turn", turn))
	}
	r.answers(late)
	r.remembers("running", "urgent", "second", "third", "late")
}
