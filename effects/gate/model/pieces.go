package model

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// What the model is shown in place of something that its provider refused.
const (
	withheldText  = "[Left out: the model's provider refused this.]"
	withheldImage = "[An image is left out: the model's provider refused it.]"
)

type pieceKind int

const (
	// promptPiece is text in the user's role. A tool's result is textPiece in every format.
	promptPiece pieceKind = iota
	textPiece
	imagePiece
	reasoningPiece
)

// piece is a part of a conversation that can be left out while the rest stays valid.
type piece struct {
	kind    pieceKind
	byModel bool
	text    string
	// key covers the prompt before the piece too, so that the same words in a later turn are another piece.
	key digest
}

func byModel(item object) bool {
	kind := item.text("type")
	return item.text("role") == "assistant" || kind == "reasoning" || strings.HasSuffix(kind, "_call")
}

// sift returns a conversation, in any wire format, with a note or nothing in place of the pieces that keep refuses.
func sift(history []object, keep func(piece) bool) []object {
	s, kept := sifter{keep: keep}, history[:0]
	for _, item := range history {
		role := item.text("role")
		if s.byModel = byModel(item); role == "system" || role == "developer" || s.part(item, role == "user") {
			kept = append(kept, item)
		}
	}
	return kept
}

// pieces lists the conversation as it was before anything was withheld.
func (r *request) pieces() (all []piece) {
	sift(objectsIn(r.history), func(p piece) bool {
		all = append(all, p)
		return true
	})
	return all
}

type sifter struct {
	keep    func(piece) bool
	byModel bool
	prompt  digest
}

func (s *sifter) keeps(kind pieceKind, text string) bool {
	p := piece{kind, s.byModel, text, digestOf(string(s.prompt), text)}
	if kind == promptPiece {
		s.prompt = digestOf(text)
	}
	return s.keep(p)
}

// part changes a message or a part of one in place, and reports whether anything is left of it.
func (s *sifter) part(part object, byUser bool) bool {
	switch kind := part.text("type"); kind {
	case "reasoning", "thinking", "redacted_thinking":
		return s.keeps(reasoningPiece, canonical(encode(part)))
	case "image", "image_url", "input_image":
		if !s.keeps(imagePiece, string(part["source"])+string(part["image_url"])) {
			clear(part)
			part["type"], part["text"] = encode(strings.Replace(strings.TrimSuffix(kind, "_url"), "image", "text", 1)), encode(withheldImage)
		}
		return true
	case "tool_result":
		byUser = false
	}
	for _, name := range slices.Concat(reasoningMembers, []string{"extra_content"}) {
		if part[name] != nil && !s.keeps(reasoningPiece, canonical(part[name])) {
			delete(part, name)
		}
	}
	for _, name := range []string{"text", "content", "output", "tool_calls", "function", "custom", "arguments", "input"} {
		if value := part[name]; !blank(value) {
			part[name] = s.member(name, value, byUser)
		}
	}
	return string(part["content"]) != "[]"
}

func (s *sifter) member(name string, value jsontext.Value, byUser bool) jsontext.Value {
	switch {
	case name == "input" && value.Kind() == '{':
		if !s.keeps(textPiece, canonical(value)) {
			return jsontext.Value("{}")
		}
	case name == "arguments":
		if !s.keeps(textPiece, canonical([]byte(as[string](value)))) {
			return encode("{}")
		}
	case value.Kind() == '[':
		return encode(slices.DeleteFunc(objectsIn(value), func(part object) bool { return !s.part(part, byUser) }))
	case value.Kind() == '{':
		part := objectIn(value)
		s.part(part, byUser)
		return encode(part)
	case byUser && !s.keeps(promptPiece, as[string](value)), !byUser && !s.keeps(textPiece, as[string](value)):
		return encode(withheldText)
	}
	return value
}
