package model

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// reasoningMembers are where chat completions put a message's reasoning: DeepSeek and
// llama.cpp in the first, vLLM and Ollama in the second, then OpenRouter and LiteLLM.
var reasoningMembers = []string{"reasoning_content", "reasoning", "reasoning_details", "thinking_blocks"}

// thought is reasoning that a provider may need back, and that the runtime forgets when it resumes.
type thought struct {
	// Of is what the model said after it. Call IDs cannot serve, since the runtime renames some, such as Kimi's.
	Of digest `json:"of"`
	// Members and Signatures belong to a chat completion's message, and Items come before an item of Responses.
	Members    object      `json:"members,omitempty"`
	Signatures []signature `json:"signatures,omitempty"`
	Items      []object    `json:"items,omitempty"`
}

// signature is what Gemini attaches to the nth call of a message.
type signature struct {
	Call  int            `json:"call"`
	Value jsontext.Value `json:"value"`
}

// recollection hands out thoughts for one request. The model may say the same thing
// twice, and compaction removes the oldest, so they are matched from the newest back.
type recollection struct {
	thoughts map[digest][]thought
	taken    map[digest]int
}

func (r *recollection) take(of digest) thought {
	r.taken[of]++
	if at := len(r.thoughts[of]) - r.taken[of]; at >= 0 {
		return r.thoughts[of][at]
	}
	return thought{}
}

// reasoning joins the pieces in which a chat completion streams its reasoning.
type reasoning struct {
	texts  [2]strings.Builder
	blocks [2][]reasoningBlock
}

func (r *reasoning) add(delta object) {
	for i := range r.texts {
		r.texts[i].WriteString(delta.text(reasoningMembers[i]))
	}
	for i := range r.blocks {
		for _, piece := range objectsIn(delta[reasoningMembers[len(r.texts)+i]]) {
			r.blocks[i] = joinBlock(r.blocks[i], piece)
		}
	}
}

// reasoningBlock is a member of a list of reasoning. Its words are encoded once, when it is whole.
type reasoningBlock struct {
	members object
	words   map[string][]byte
}

// joinBlock adds a piece to the last block, unless that is of another kind or has been sealed.
func joinBlock(blocks []reasoningBlock, piece object) []reasoningBlock {
	if len(blocks) == 0 || !blocks[len(blocks)-1].takes(piece) {
		blocks = append(blocks, reasoningBlock{piece, map[string][]byte{}})
	}
	last := blocks[len(blocks)-1]
	for name, value := range piece {
		switch {
		case blank(value):
		case (name == "text" || name == "summary" || name == "thinking") && value.Kind() == '"':
			last.words[name] = append(last.words[name], as[string](value)...)
		default:
			last.members[name] = value
		}
	}
	return blocks
}

func (b reasoningBlock) takes(piece object) bool {
	m := b.members
	return m.text("type") == piece.text("type") && string(m["index"]) == string(piece["index"]) && blank(m["signature"]) && blank(m["data"])
}

// MarshalJSON implements json.Marshaler.
func (b reasoningBlock) MarshalJSON() ([]byte, error) {
	for name, words := range b.words {
		b.members[name] = encode(string(words))
	}
	return encode(b.members), nil
}

func (r *reasoning) members() object {
	members := object{}
	for i := range r.texts {
		if r.texts[i].Len() > 0 {
			members[reasoningMembers[i]] = encode(r.texts[i].String())
		}
	}
	for i, blocks := range r.blocks {
		if len(blocks) > 0 {
			members[reasoningMembers[len(r.texts)+i]] = encode(blocks)
		}
	}
	return members
}
