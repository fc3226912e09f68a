package model

import (
	"bytes"
	"cmp"
	"maps"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/spec/wire"
)

// request is the runtime's request as the provider is to get it.
type request struct {
	body       []byte
	members    object
	compacting bool
	// history is the conversation with nothing withheld.
	history jsontext.Value
	// ceiling bounds the output under a budget, if nothing else does. atCeiling is set once it has.
	ceiling   int64
	atCeiling bool
}

// prepare applies the model's settings, and all that the gate has learnt, to the runtime's request.
func (c *call) prepare() (*request, error) {
	r := &request{body: c.original.Body, compacting: c.original.Compacting}
	if err := json.Unmarshal(r.body, &r.members, lenient); err != nil {
		return nil, wire.Errorf(wire.CodeModelRequestFailed, "the native runtime's request is not JSON: %w", err)
	}
	before := maps.Clone(r.members)
	c.source.shape(r.members, c.dialect)
	window := c.memory.window()
	c.memory.consult(c.trial, func(known *knowledge) {
		for name, replacement := range known.replaced {
			if value, ok := r.members[name]; ok && replacement != "" {
				r.members[replacement] = value
			}
			delete(r.members, name)
		}
		r.mendHistory(c.dialect, known)
		r.ceiling = cmp.Or(known.ceiling, highestCeiling)
		if !maps.EqualFunc(before, r.members, func(a, b jsontext.Value) bool { return bytes.Equal(a, b) }) {
			r.body = encode(r.members)
		}
		if r.compacting && 0 < window && window < r.size() {
			r.shorten(c.dialect, strings.TrimSpace(c.prompt), r.size()-window*compactAt/100)
		}
		r.body = withProvidersIDs(r.body, known.aliases)
	})
	return r, nil
}

func (r *request) mendHistory(d *dialect, known *knowledge) {
	r.history = r.members[d.history]
	if d.recall != nil && len(known.thoughts) > 0 {
		r.history = encode(d.recall(objectsIn(r.history), &recollection{thoughts: known.thoughts, taken: map[digest]int{}}))
		r.members[d.history] = r.history
	}
	if len(known.withheld) == 0 && known.reasoning == "" && !known.alternate {
		return
	}
	history := sift(objectsIn(r.history), func(p piece) string {
		if known.withheld[p.key] || p.kind == reasoningPiece && known.reasoning == unwanted {
			return ""
		}
		return p.text
	})
	if known.alternate {
		history = alternating(history)
	}
	if known.reasoning == required {
		for _, message := range history {
			if message.text("role") == "assistant" && blank(message["reasoning_content"]) {
				message["reasoning_content"] = encode(" ") // Moonshot takes an empty one for none.
			}
		}
	}
	r.members[d.history] = encode(history)
}

// alternating puts a word of the model's before each message of the user's that follows another, or a tool's.
func alternating(history []object) (all []object) {
	waiting := false
	for _, item := range history {
		role := item.text("role")
		if role == "user" && waiting {
			all = append(all, object{"role": encode("assistant"), "content": encode("Noted.")})
		}
		all, waiting = append(all, item), !byModel(item) && role != "system" && role != "developer"
	}
	return all
}

// shape takes out of a request what only Copilot's own service understands, and puts in the user's limit.
func (s *source) shape(members object, d *dialect) {
	if limit := s.profile.MaxOutputTokens; limit > 0 {
		name := s.limitMember(members, d)
		delete(members, d.outputLimit)
		members[name] = encode(limit)
	}
	if s.provider == nil {
		return
	}
	if members.text("tool_choice") == "validated" {
		delete(members, "tool_choice")
	}
	// The runtime asks this of any name that it does not know. It makes models loop, and newer ones refuse it.
	if d == anthropic && strings.Trim(string(members["temperature"]), "0.") == "" {
		delete(members, "temperature")
	}
}
