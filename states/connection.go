package states

import (
	"maps"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// ConnectionMachine has an instance for each connection that a tool wants to make out of the sandbox.
const ConnectionMachine fsm.Name = "connection"

// ConnectionState is how far one connection has come at the gate.
type ConnectionState string

type connectionEvent string

// The states and events of a connection.
const (
	ConnectionRequested ConnectionState = "requested"
	ConnectionAsking    ConnectionState = "asking"
	ConnectionAllowed   ConnectionState = "allowed"
	ConnectionOpen      ConnectionState = "open"
	ConnectionClosed    ConnectionState = "closed"
	ConnectionCut       ConnectionState = "cut"
	ConnectionDenied    ConnectionState = "denied"

	connectionAllow   connectionEvent = "allow"
	connectionAsk     connectionEvent = "ask"
	connectionApprove connectionEvent = "approve"
	connectionPermit  connectionEvent = "permit"
	connectionClose   connectionEvent = "close"
	connectionCut     connectionEvent = "cut"
	connectionDeny    connectionEvent = "deny"
)

var (
	hostAllowed = fsm.When("a rule allows its host, or a person said always", func(h *Host, c *connection) bool {
		return !c.request.Ask || h.consents[c.request.Fingerprint] == wire.ConsentAlways
	})
	// Agentweaver's route has no way to show a question. A no lasts, since programs retry.
	findPerson = vet("refuse if nobody can be asked, or they said no in this turn", 0, func(h *Host, c *connection) *wire.Error {
		if c.Parent().(*turn).request.Kind != Follow {
			return errUnattended
		}
		return pick(h.consents[c.request.Fingerprint] == wire.ConsentNo, errNotApproved, nil)
	})
)

var connectionChart = fsm.MustChart[connection](fsm.Spec[ConnectionState, connectionEvent]{
	Name: ConnectionMachine, Purpose: "Lets one connection out of the sandbox, for as long as its turn runs.",
	Many: true, Parent: whileSending,
	Edges: []fsm.Edge[ConnectionState, connectionEvent]{
		{From: from(ConnectionRequested), On: connectionAllow, To: ConnectionAllowed, When: hostAllowed},
		{From: from(ConnectionRequested), On: connectionAsk, To: ConnectionAsking, Do: do{{findPerson}}, Class: fsm.Recording},
		{From: from(ConnectionAsking), On: connectionApprove, To: ConnectionAllowed, Do: do{{AwaitApproval}}, Class: fsm.Recording},
		{From: from(ConnectionAllowed), On: connectionPermit, To: ConnectionOpen, Do: do{{RecordCall}, {Answer}}},
		{From: from(ConnectionOpen), On: connectionClose, To: ConnectionClosed, When: fsm.Told("either end has closed it")},

		{From: from(ConnectionRequested, ConnectionAsking, ConnectionAllowed), On: connectionDeny, To: ConnectionDenied, When: fsm.Failed},
		{From: from(ConnectionOpen), On: connectionCut, To: ConnectionCut, When: fsm.Failed},
	},
})

type connection struct {
	fsm.Machine[ConnectionState, connectionEvent]
	request Request
}

func (c *connection) approve()       { c.Tell(connectionApprove) }
func (c *connection) asks() *Request { return pick(c.Stays(ConnectionAsking), &c.request, nil) }

// end also takes back the question of a tool that has given up.
func (c *connection) end() {
	if c.In(ConnectionOpen) {
		c.Tell(connectionClose)
	} else {
		c.Interrupt(errWithdrawn)
	}
}

// decideDestination gives one answer to every connection that waits for the
// same host and port, since programs open many at once, and keeps it if it lasts.
func (h *Host) decideDestination(decision Request) {
	for c := range fsm.All[*connection](h.tree) {
		if c.asks() != nil && c.request.Fingerprint == decision.Fingerprint {
			settle(c, decision.Consent, errNotApproved)
		}
	}
	lasts := decision.Consent == wire.ConsentAlways || decision.Consent == wire.ConsentNo
	if lasts && len(h.consents) < h.config.Limits.Destinations {
		h.consents[decision.Fingerprint] = decision.Consent
	}
}

// forgetRefusals lets the next turn ask again.
func (h *Host) forgetRefusals() {
	maps.DeleteFunc(h.consents, func(_ wire.Hash, consent wire.Consent) bool { return consent == wire.ConsentNo })
}
