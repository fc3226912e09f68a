package model

import (
	"bytes"
	"cmp"
	"maps"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects/port/native"
)

// The gate's notes are lines of the session's log, so they are cached with it and
// survive a restart. They are taken out before the runtime sees the log.
const (
	notePrefix  = `{"modelGate":`
	noteVersion = 1
)

// note is something that the gate has learnt. What is zero is unchanged.
type note struct {
	Version int `json:"modelGate"`
	// Aliases are the provider's IDs of tool calls, by the runtime's.
	Aliases  map[string]string `json:"aliases,omitempty"`
	Thoughts []thought         `json:"thoughts,omitempty"`
	// Withheld are pieces that the provider refuses, and Unanswered prompts that it may.
	Withheld   map[digest]bool `json:"withheld,omitempty"`
	Unanswered map[digest]bool `json:"unanswered,omitempty"`
	// Refused tells whether the provider has answered nothing since it refused a turn.
	Refused *bool `json:"refused,omitempty"`

	// What follows holds only for the provider settings that Source stands for.
	Source digest `json:"source,omitempty"`
	// Replaced are parameters that the provider refuses, each with the one that it takes, or "".
	Replaced  map[string]string `json:"replaced,omitempty"`
	Reasoning reasoningRule     `json:"reasoning,omitempty"`
	// Alternate is set if the provider takes a user's message only after one of the model's.
	Alternate bool `json:"alternate,omitzero"`
	// Window is the largest request that the provider is thought to take, in bytes of text. Zero is unknown.
	Window *int `json:"window,omitempty"`
	// Ceiling is a limit on output that the provider took, after it refused a higher one.
	Ceiling int64 `json:"ceiling,omitzero"`
}

// reasoningRule is what a provider of chat completions has said about reasoning in a request.
type reasoningRule string

const (
	required reasoningRule = "required"
	unwanted reasoningRule = "unwanted"
)

// knowledge is the sum of a conversation's notes.
type knowledge struct {
	aliases, replaced    map[string]string
	thoughts             map[digest][]thought
	withheld, unanswered map[digest]bool
	reasoning            reasoningRule
	window               int
	ceiling              int64
	refused, alternate   bool
}

func (k *knowledge) add(n note) {
	maps.Copy(k.aliases, n.Aliases)
	maps.Copy(k.replaced, n.Replaced)
	maps.Copy(k.withheld, n.Withheld)
	maps.Copy(k.unanswered, n.Unanswered)
	for _, t := range n.Thoughts {
		k.thoughts[t.Of] = append(k.thoughts[t.Of], t)
	}
	k.reasoning, k.alternate = cmp.Or(n.Reasoning, k.reasoning), n.Alternate || k.alternate
	k.ceiling = cmp.Or(n.Ceiling, k.ceiling)
	k.window, k.refused = *cmp.Or(n.Window, &k.window), *cmp.Or(n.Refused, &k.refused)
}

// memory is what the gate knows of one conversation.
type memory struct {
	source digest

	mu     sync.Mutex
	known  knowledge
	gauge  gauge
	sample sample
	unread []byte
}

// recoverMemory takes the gate's notes out of a session's log, and leaves the rest.
func recoverMemory(config *native.Config, source digest) (*memory, error) {
	m := &memory{source: source, known: knowledge{
		aliases: map[string]string{}, replaced: map[string]string{}, thoughts: map[digest][]thought{},
		withheld: map[digest]bool{}, unanswered: map[digest]bool{},
	}}
	rest := make([]byte, 0, len(config.Log))
	for line := range bytes.Lines(config.Log) {
		var n note
		switch {
		case !bytes.HasPrefix(line, []byte(notePrefix)):
			rest = append(rest, line...)
		case json.Unmarshal(line, &n, lenient) != nil || n.Version != noteVersion:
			return nil, native.ErrLogRejected
		default:
			if n.Source != source {
				n.Replaced, n.Reasoning, n.Alternate, n.Window, n.Ceiling = nil, "", false, nil, 0
			}
			m.known.add(n)
		}
	}
	config.Log = rest
	rebuilt := note{Unanswered: map[digest]bool{}}
	for _, exchange := range config.History {
		// The journal does not say why a turn has no answer, so it may have been refused.
		if rebuilt.Refused = nil; !exchange.Answered {
			rebuilt.Refused, rebuilt.Unanswered[promptDigest(exchange.Prompt)] = new(true), true
		}
	}
	m.keep(rebuilt)
	return m, nil
}

// answered keeps what made the provider answer, and what came with the answer.
func (m *memory) answered(n note) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known.refused {
		n.Refused = new(false)
	}
	m.keepLocked(n)
}

func (m *memory) keep(n note) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.keepLocked(n)
}

func (m *memory) keepLocked(n note) {
	if n.Version = noteVersion; len(n.Replaced) > 0 || n.Reasoning != "" || n.Alternate || n.Window != nil || n.Ceiling > 0 {
		n.Source = m.source
	}
	if line := encode(n); bytes.IndexByte(line, ',') >= 0 { // It has more than its version.
		m.known.add(n)
		m.unread = append(append(m.unread, line...), '\n')
	}
}

// consult shows what would be known if a trial were kept.
func (m *memory) consult(trial note, read func(*knowledge)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	known := m.known
	known.replaced, known.withheld = maps.Clone(known.replaced), maps.Clone(known.withheld)
	known.add(trial)
	read(&known)
}

// take returns the notes that were made since the last call.
func (m *memory) take() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	lines := m.unread
	m.unread = nil
	return lines
}
