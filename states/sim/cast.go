package sim

import (
	"fmt"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// call is a request that someone outside may make, once. Its place in the
// cast is its ID, so an ID stands for the same request in every interleaving.
type call struct {
	name string
	states.Request
	// twin is an identical call. The explorer makes that one first.
	twin string
}

// messageCount bounds the message IDs, which are numbered by their first byte.
const messageCount = 5

// rivalText is what conflict-m1 sends under the ID of m1.
const rivalText wire.Hash = "other"

func message(n byte) wire.UUID { return wire.UUID{n} }

func send(n byte) states.Request {
	return states.Request{Kind: states.Send, Key: message(n), Fingerprint: "text"}
}

func decide(tool uint8, input wire.Hash, consent wire.Consent) states.Request {
	const m1 = 1
	return states.Request{Kind: states.Decide, Parent: nativeID(m1, nativeTool, tool), Fingerprint: input, Consent: consent}
}

func decideConnection(consent wire.Consent) states.Request {
	const followM1 = 9
	return states.Request{Kind: states.Decide, Parent: nativeID(followM1, nativeConnection, 1), Fingerprint: destinations[0], Consent: consent}
}

var cast = [...]call{
	{name: "m1", Request: send(0)},
	{name: "m2", Request: send(1)},
	{name: "urgent", Request: states.Request{Kind: states.Send, Key: message(2), Fingerprint: "text", Immediate: true}},
	{name: "readonly", Request: states.Request{Kind: states.Send, Key: message(3), Fingerprint: "text", ReadOnly: true}},
	{name: "last", Request: send(4)},
	{name: "retry-m1", Request: send(0), twin: "m1"},
	{name: "retry-m1-again", Request: send(0), twin: "retry-m1"},
	{name: "retry-m2", Request: send(1), twin: "m2"},
	{name: "follow-m1", Request: states.Request{Kind: states.Follow, Key: message(0), Fingerprint: "text"}},
	{name: "follow-m1-again", Request: states.Request{Kind: states.Follow, Key: message(0), Fingerprint: "text"}, twin: "follow-m1"},
	{name: "follow-m2", Request: states.Request{Kind: states.Follow, Key: message(1), Fingerprint: "text"}},
	{name: "conflict-m1", Request: states.Request{Kind: states.Send, Key: message(0), Fingerprint: rivalText}},

	{name: "cancel-m1", Request: states.Request{Kind: states.Cancel, Key: message(0)}},
	{name: "cancel-m1-again", Request: states.Request{Kind: states.Cancel, Key: message(0)}, twin: "cancel-m1"},
	{name: "cancel-m2", Request: states.Request{Kind: states.Cancel, Key: message(1)}},
	{name: "approve-tool1", Request: decide(1, toolInput, wire.ConsentOnce)},
	{name: "approve-tool1-again", Request: decide(1, toolInput, wire.ConsentOnce), twin: "approve-tool1"},
	{name: "approve-other-input", Request: decide(1, "other", wire.ConsentOnce)},
	{name: "reject-tool1", Request: decide(1, toolInput, wire.ConsentNo)},
	{name: "approve-tool2", Request: decide(2, toolInput, wire.ConsentOnce)},
	{name: "approve-connection1", Request: decideConnection(wire.ConsentOnce)},
	{name: "always-connection1", Request: decideConnection(wire.ConsentAlways)},
	{name: "reject-connection1", Request: decideConnection(wire.ConsentNo)},

	{name: "configure", Request: states.Request{Kind: states.Configure, Fingerprint: "delivery"}},
	{name: "configure-again", Request: states.Request{Kind: states.Configure, Fingerprint: "delivery"}},
	{name: "configure-other", Request: states.Request{Kind: states.Configure, Fingerprint: "other"}},
	{name: "activate", Request: states.Request{Kind: states.Activate, Fingerprint: "start"}},
	{name: "activate-again", Request: states.Request{Kind: states.Activate, Fingerprint: "start"}},
	{name: "verify", Request: states.Request{Kind: states.VerifyWorkspace, Fingerprint: "tree"}},
	{name: "verify-again", Request: states.Request{Kind: states.VerifyWorkspace, Fingerprint: "tree"}},
	{name: "resume", Request: states.Request{Kind: states.Activate, Fingerprint: "resume", Profile: states.Profile{Resume: true}}},
	{name: "resume-again", Request: states.Request{Kind: states.Activate, Fingerprint: "resume", Profile: states.Profile{Resume: true}}},

	{name: "suspend", Request: states.Request{Kind: states.Suspend, Fingerprint: "manifest"}},
	{name: "suspend-again", Request: states.Request{Kind: states.Suspend, Fingerprint: "manifest"}, twin: "suspend"},
	{name: "suspend-other", Request: states.Request{Kind: states.Suspend, Fingerprint: "other"}},
	{name: "refresh", Request: states.Request{Kind: states.Refresh, Key: wire.UUID{1}, Fingerprint: "proof"}},
	{name: "refresh-again", Request: states.Request{Kind: states.Refresh, Key: wire.UUID{1}, Fingerprint: "proof"}, twin: "refresh"},
	{name: "refresh-conflict", Request: states.Request{Kind: states.Refresh, Key: wire.UUID{1}, Fingerprint: "other"}},
	{name: "refresh-superseded", Request: states.Request{Kind: states.Refresh, Key: wire.UUID{2}, Fingerprint: "proof"}},

	{name: "vouch", Request: states.Request{Kind: states.Vouch}},
	{name: "read", Request: states.Request{Kind: states.Read}},
	{name: "peek", Request: states.Request{Kind: states.Peek}},
	{name: "seed", Request: states.Request{Kind: states.Seed}},
	{name: "health", Request: states.Request{Kind: states.Health}},
	{name: "recheck", Request: states.Request{Kind: states.Recheck}},
}

// callSet has a bit for each ID of the cast.
type callSet uint64

const _ = uint(63 - len(cast))

func (s callSet) has(id states.RequestID) bool { return s&(1<<id) != 0 }

func callID(name string) states.RequestID {
	return states.RequestID(slices.IndexFunc(cast[:], func(c call) bool { return c.name == name }) + 1)
}

func calls(names ...string) (set callSet) {
	for _, name := range names {
		set |= 1 << callID(name)
	}
	return set
}

// Orchestrator makes these calls to each new process, one after the other.
var (
	freshBoot  = []states.RequestID{callID("configure"), callID("activate")}
	resumeBoot = []states.RequestID{callID("verify"), callID("configure"), callID("resume")}
)

var everyCall = (callSet(1)<<len(cast) - 1) << 1 &^ calls("configure", "activate", "verify", "resume")

// nativeKind is a kind of request that the runtime makes during a send.
type nativeKind uint8

const (
	nativeModel nativeKind = iota
	nativeTool
	nativeConnection
	nativeUsage
	nativeUncounted
	nativeRecord
)

var nativeNames = [...]string{"model", "tool", "connection", "usage", "uncounted", "record"}

// toolInput is the input hash of every tool call.
const toolInput wire.Hash = "input"

// toolScript is the calls that a turn can make. The last repeats the first one's call ID.
var toolScript = [...]struct {
	callID string
	action wire.CallAction
}{{"a", wire.CallShell}, {"b", wire.CallShell}, {"c", wire.CallRead}, {"a", wire.CallShell}}

// destinations are where a turn's connections go. The setup can list the first.
var destinations = [...]wire.Hash{"here", "here", "there"}

// nativeID numbers the nth request of its kind within a send, from one to fifteen.
func nativeID(parent states.RequestID, kind nativeKind, n uint8) states.RequestID {
	return parent<<8 | states.RequestID(kind)<<4 | states.RequestID(n)
}

func splitID(id states.RequestID) (parent states.RequestID, kind nativeKind, n uint8) {
	return id >> 8, nativeKind(id >> 4 & 15), uint8(id & 15)
}

func nameOf(id states.RequestID) string {
	parent, kind, n := splitID(id)
	if parent == 0 {
		return cast[id-1].name
	}
	return fmt.Sprintf("%s.%s%d", nameOf(parent), nativeNames[kind], n)
}

// request returns what an ID stands for.
func (s setup) request(id states.RequestID) *states.Request {
	var r states.Request
	switch parent, kind, n := splitID(id); {
	case parent == 0:
		r = cast[id-1].Request
		r.Profile.Workflow, r.Profile.ZeroCredit, r.Profile.Priced = !s.has(unbound), s.has(zeroCredit), s.has(priced)
		r.Budgeted = s.has(turnBudgeted)
		r.Profile.Replacement, r.Child = s.has(replacing), r.IsMessage() && s.has(plain) && !s.has(unbound)
		r.Replays = r.IsMessage() && s.has(replacing) && messageOf(id) == messageOf(callID("m1"))
	case kind == nativeModel:
		r = states.Request{Kind: states.UseModel, Parent: parent}
	case kind == nativeTool:
		tool := toolScript[n-1]
		r = states.Request{Kind: states.UseTool, Parent: parent, CallID: tool.callID, Action: tool.action, Fingerprint: toolInput}
		r.Ask = s.has(asking) && tool.action == wire.CallShell
	case kind == nativeConnection:
		to := destinations[n-1]
		r = states.Request{Kind: states.UseNetwork, Parent: parent, Fingerprint: to, Ask: !s.has(listing) || to != destinations[0]}
	case kind == nativeRecord:
		r = states.Request{Kind: states.Record, Parent: parent}
	default:
		r = states.Request{Kind: states.Meter, Parent: parent, Counted: kind == nativeUsage}
	}
	r.ID = id
	return &r
}

// messageOf numbers the message of a call, or of the send that a native request came from.
func messageOf(id states.RequestID) byte {
	if parent, _, _ := splitID(id); parent != 0 {
		id = parent
	}
	return cast[id-1].Key[0]
}
