package sim

import (
	"math/bits"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// maxModelRequests keeps the numbers of one send's requests within an ID.
const maxModelRequests = 8

// native is the runtime's session. It may go on asking until its send has
// returned, even after being told to stop, and it meters before it returns.
type native struct {
	lost bool
	send nativeSend
}

// nativeSend counts the requests of the send in progress.
type nativeSend struct {
	// parent is zero between sends.
	parent               states.RequestID
	models, tools        uint8
	connections, records uint8
	admitted, metered    uint8
	// waiting is how many model requests and tool calls have no reply.
	waiting uint8
	// running has a bit for each of them that was admitted and is not over, and for each
	// connection that its tool still wants. A send does not wait for those.
	running [nativeConnection + 1]uint16
}

func (n *native) offerRequests(m *menu) {
	s := &n.send
	if s.parent == 0 {
		return
	}
	if s.metered < s.admitted {
		m.ask(nativeID(s.parent, nativeUsage, s.metered+1), due)
		m.ask(nativeID(s.parent, nativeUncounted, s.metered+1), cutStream)
	}
	for kind := nativeTool; kind <= nativeConnection; kind++ {
		for rest := s.running[kind]; rest != 0; rest &= rest - 1 {
			m.about(nativeID(s.parent, kind, uint8(bits.TrailingZeros16(rest))), verbEnd, pick(kind == nativeTool, due, free))
		}
	}
	if s.records < s.tools+s.connections {
		m.ask(nativeID(s.parent, nativeRecord, s.records+1), outcome)
	}
	if n.lost {
		return
	}
	if s.models < maxModelRequests {
		m.ask(nativeID(s.parent, nativeModel, s.models+1), pick(s.models == 0, due, extraModelRequest))
	}
	if s.metered > 0 && int(s.tools) < len(toolScript) {
		m.ask(nativeID(s.parent, nativeTool, s.tools+1), toolCall)
	}
	if s.metered > 0 && int(s.connections) < len(destinations) {
		m.ask(nativeID(s.parent, nativeConnection, s.connections+1), connection)
	}
}

func (n *native) ask(kind nativeKind) {
	switch s := &n.send; kind {
	case nativeModel:
		s.models++
		s.waiting++
	case nativeTool:
		s.tools++
		s.waiting++
	case nativeConnection:
		s.connections++
		s.running[kind] |= 1 << s.connections
	case nativeUsage, nativeUncounted:
		s.metered++
	case nativeRecord:
		s.records++
	}
}

func (n *native) reply(id states.RequestID, err *wire.Error) {
	parent, kind, number := splitID(id)
	switch s := &n.send; {
	case parent != s.parent:
	case kind == nativeConnection && err != nil:
		s.running[kind] &^= 1 << number
	case kind <= nativeTool:
		s.waiting--
		if err == nil {
			s.running[kind] |= 1 << number
			s.admitted += pick[uint8](kind == nativeModel, 1, 0)
		}
	}
}

// oldestModelRequest is the one that is metered next.
func (n *native) oldestModelRequest() states.RequestID {
	return nativeID(n.send.parent, nativeModel, uint8(bits.TrailingZeros16(n.send.running[nativeModel])))
}

func (n *native) finish(id states.RequestID) states.Ended {
	_, kind, number := splitID(id)
	n.send.running[kind] &^= 1 << number
	return states.Ended{ID: id}
}

// offerEndings lists how the send can return. A failing one does not wait for its open requests.
func (n *native) offerEndings(m *menu, stopped bool) {
	s := &n.send
	switch {
	case s.metered < s.admitted:
		return
	case n.lost:
		m.offer(verbBreak, due)
		return
	case stopped:
		m.offer(verbStopped, due)
	}
	if s.waiting == 0 && s.running[nativeTool] == 0 && s.metered > 0 {
		m.offer(verbOK, pick(stopped, free, due))
	}
	m.offer(verbRefuse, refusal)
	m.offer(verbBreak, breakage)
	m.offer(verbLose, breakage)
}

func (n *native) end(v verb, cut *wire.Error) (*wire.Error, fsm.Signal) {
	sent := pick(n.send.admitted > 0, wire.SentYes, wire.SentNo)
	n.send = nativeSend{}
	switch v {
	case verbOK:
		return nil, ""
	case verbStopped:
		return cut.WithSent(sent), ""
	case verbBreak:
		n.lost = true
		return errNative.WithSent(sent), states.SessionLost
	case verbLose:
		return errNative.WithSent(wire.SentUnknown), ""
	default:
		return errNative.WithSent(sent), ""
	}
}

func (n *native) appendKey(key []byte) []byte {
	s := &n.send
	key = append(key, s.connections, s.records, byte(s.running[nativeConnection]))
	return append(key, packed(n.lost), byte(s.parent), s.models, s.tools, s.admitted, s.metered, s.waiting, byte(s.running[nativeModel]>>1), byte(s.running[nativeTool]))
}
