package stack

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// Endpoint is all that another program needs to call a host. It is the content of dev.json.
type Endpoint struct {
	URL       string      `json:"url"`
	CAFile    string      `json:"caFile"`
	Token     wire.Secret `json:"token"`
	HostPID   int         `json:"hostPid"`
	ContextID string      `json:"contextId"`
	Proof     wire.Proof  `json:"proof"`
}

// Client returns a new client for the endpoint. With no CAFile it trusts the system's authorities.
func (e Endpoint) Client() (*client.Client, error) {
	return client.Open(e.URL, e.CAFile, e.Token)
}

// Endpoint describes the host as it is now.
func (h *Host) Endpoint() Endpoint {
	proof := h.Proof()
	return Endpoint{URL: h.URL, CAFile: h.caFile, Token: h.Client().Token, HostPID: h.PID, ContextID: proof.Registration.Binding.ContextID(), Proof: proof}
}

// Endpoint describes the current host. If there is none, it fails with
// [wire.CodeSessionSuspended] or [wire.CodeHostNotReady].
func (s *Stack) Endpoint() (Endpoint, error) {
	h, err := s.serving()
	if err != nil {
		return Endpoint{}, err
	}
	return h.Endpoint(), nil
}

// Message is one turn's input.
type Message struct {
	// ID makes a repeat a retry. If it is zero, each send takes a new one.
	ID   wire.UUID
	Text string
	// Mode defaults to enqueue.
	Mode wire.DeliveryMode
	// ReadOnly allows only the tools that change nothing.
	ReadOnly bool
	// Budget is the turn's own. Only A2A can carry it, not [Message.Request].
	Budget wire.Budget
}

// Request addresses the message to the session that proof names.
func (m Message) Request(proof wire.Proof) wire.SendRequest {
	request := wire.NewSendRequest(proof, cmp.Or(m.ID, uuid.New()), m.Text, cmp.Or(m.Mode, wire.DeliveryEnqueue))
	request.Message.Metadata.ReadOnlyToolsOnly = m.ReadOnly
	return request
}

// Send runs a turn on the current host and returns the answer.
func (s *Stack) Send(ctx context.Context, m Message) (string, error) {
	h, err := s.serving()
	if err != nil {
		return "", err
	}
	return h.Send(ctx, m)
}

// Send runs a turn on this host, current or not. A refusal is a *wire.Error; if the host dies, the error is [orchestrate.ErrHostExited].
func (h *Host) Send(ctx context.Context, m Message) (string, error) {
	m.ID = cmp.Or(m.ID, uuid.New())
	var response wire.SendResponse
	err := h.WithProof(ctx, func(proof wire.Proof) (err error) {
		response, err = h.Client().Send(ctx, m.Request(proof))
		return err
	})
	return response.Text(), err
}
