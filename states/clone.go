package states

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

// Clone returns an independent copy, from which another interleaving can be tried.
func (h *Host) Clone() *Host {
	c := *h
	c.out = nil
	c.registration.detach()
	c.bootstrap.detach()
	c.session.detach()
	c.credential.detach()
	c.watch.detach()
	c.suspension.detach()
	c.shutdown.detach()
	c.turns, c.tools, c.models = cloneAll(h.turns), cloneAll(h.tools), cloneAll(h.models)
	c.requests, c.ledger.records = cloneAll(h.requests), cloneAll(h.ledger.records)
	if h.running != nil {
		c.running = c.turns[slices.Index(h.turns, h.running)]
	}
	c.parked, c.finished, c.finishedOrder = slices.Clone(h.parked), maps.Clone(h.finished), slices.Clone(h.finishedOrder)
	return &c
}

func cloneAll[M any, P interface {
	*M
	detach()
}](machines []P) []P {
	clones := make([]P, len(machines))
	for i, m := range machines {
		clone := *m
		clones[i] = &clone
		clones[i].detach()
	}
	return clones
}

// detach makes a shallow copy share nothing with its original.
func (p *path[S, E]) detach() { p.machine = p.machine.Clone() }

func (t *turn) detach() {
	t.path.detach()
	t.calls = maps.Clone(t.calls)
}

// AppendKey appends bytes that are equal for two hosts that will behave alike,
// given that a request ID always stands for the same request. Ticket serials
// are left out: they only count the transitions so far.
func (h *Host) AppendKey(key []byte) []byte {
	key = appendNumbers(key, len(h.turns), len(h.models), len(h.tools), len(h.ledger.records), len(h.requests), len(h.parked), len(h.finished))
	for m := range h.machines() {
		key = m.appendKey(key)
	}
	key = appendText(appendText(key, h.bootstrap.delivery), h.bootstrap.activation)
	key = appendNumbers(key, h.suspension.request.ID, h.rotation.ID)
	for _, r := range h.parked {
		key = appendNumbers(key, r.ID)
	}
	key = appendNumbers(key, slices.Index(h.turns, h.running)+1)
	for _, message := range h.finishedOrder {
		known := h.finished[message]
		key = appendError(appendText(append(key, message[:]...), known.fingerprint), known.outcome)
	}
	return appendError(appendText(key, h.unlisted), h.ledger.unsettled)
}

func (p *path[S, E]) appendKey(key []byte) []byte {
	key = appendNumbers(appendText(key, p.state()), p.machine.ID().Instance, uint64(p.caller))
	key = appendError(appendText(key, p.signal), p.failure)
	edge, _ := p.machine.Pending()
	if edge == nil {
		return appendText(key, "")
	}
	key = appendNumbers(appendText(key, edge.On), commandSet(p.stage), p.todo, p.round, p.busy, p.stopped, pick(p.aborting, setOf(p.failedBy), 0))
	return appendError(key, p.outage)
}

func (t *turn) appendKey(key []byte) []byte {
	key = appendNumbers(t.path.appendKey(key), t.tried&setOf(BeginTurn, StorePrompt, SendPrompt), commandSet(t.modelRequests), commandSet(len(t.calls)))
	for _, id := range slices.Sorted(maps.Keys(t.calls)) {
		key = appendText(key, id)
	}
	return appendError(appendText(key, t.sent), t.exhausted)
}

func (c *toolCall) appendKey(key []byte) []byte {
	return appendNumbers(c.path.appendKey(key), c.consent)
}

func (r *request) appendKey(key []byte) []byte { return appendError(r.path.appendKey(key), r.verdict) }

func appendText[T ~string](key []byte, text T) []byte { return append(append(key, text...), 0) }

func appendNumbers[N ~uint64 | int](key []byte, numbers ...N) []byte {
	for _, n := range numbers {
		key = binary.AppendUvarint(key, uint64(n))
	}
	return key
}

func appendError(key []byte, err *wire.Error) []byte {
	if err == nil {
		return append(key, 0)
	}
	return appendText(appendText(key, err.Code), err.Sent)
}
