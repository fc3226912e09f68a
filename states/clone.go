package states

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/agenthost/agenthost/fsm"
)

// Clone returns an independent copy, from which another interleaving can be tried.
func (h *Host) Clone() *Host {
	c := *h
	c.tree, c.parked, c.callIDs = h.tree.Clone(&c), slices.Clone(h.parked), maps.Clone(h.callIDs)
	c.finished.byMessage, c.finished.order = maps.Clone(h.finished.byMessage), slices.Clone(h.finished.order)
	c.consents = maps.Clone(h.consents)
	return &c
}

// AppendKey appends bytes that are equal for two hosts that will behave alike,
// given that a request ID always stands for the same request.
func (h *Host) AppendKey(key []byte) []byte {
	key = h.tree.AppendKey(key)
	for _, r := range h.parked {
		key = binary.AppendUvarint(key, uint64(r.ID))
	}
	key = append(key, 0, byte(len(h.finished.order)), byte(len(h.finished.unlisted)))
	for _, message := range h.finished.order {
		known := h.finished.byMessage[message]
		key = append(append(append(key, message[:]...), known.fingerprint...), known.state...)
		key = fsm.AppendError(key, known.outcome)
	}
	for _, id := range slices.Sorted(maps.Keys(h.callIDs)) {
		key = append(append(key, id...), 0)
	}
	for _, to := range slices.Sorted(maps.Keys(h.consents)) {
		key = append(append(key, to...), h.consents[to]...)
	}
	return key
}
