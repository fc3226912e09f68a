package model

import (
	"cmp"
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

// sift returns a conversation, in any wire format, with the text that show gives for each piece.
// Where that is empty, a note or nothing takes the piece's place.
func sift(history []object, show func(piece) string) []object {
	s, kept := sifter{show: show}, history[:0]
	for _, item := range history {
		role := item.text("role")
		if s.byModel = byModel(item); role == "system" || role == "developer" || s.part(item, role == "user") {
			kept = append(kept, item)
		}
	}
	return kept
}

// pieces lists the conversation as it was before anything was withheld.
func (r *request) pieces() []piece { return piecesIn(r.history) }

func piecesIn(history jsontext.Value) (all []piece) {
	sift(objectsIn(history), func(p piece) string {
		all = append(all, p)
		return p.text
	})
	return all
}

type sifter struct {
	show    func(piece) string
	byModel bool
	prompt  digest
}

func (s *sifter) keeps(kind pieceKind, text string) bool { return s.shown(kind, text) == text }

func (s *sifter) shown(kind pieceKind, text string) string {
	p := piece{kind, s.byModel, text, digestOf(string(s.prompt), text)}
	if kind == promptPiece {
		s.prompt = digestOf(text)
	}
	return s.show(p)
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
		if other := s.arguments(canonical(value)); other != nil {
			return other
		}
	case name == "arguments":
		if other := s.arguments(canonical([]byte(as[string](value)))); other != nil {
			return encode(string(other))
		}
	case value.Kind() == '[':
		return encode(slices.DeleteFunc(objectsIn(value), func(part object) bool { return !s.part(part, byUser) }))
	case value.Kind() == '{':
		part := objectIn(value)
		s.part(part, byUser)
		return encode(part)
	default:
		kind, text := textPiece, as[string](value)
		if byUser {
			kind = promptPiece
		}
		if shown := s.shown(kind, text); shown != text {
			return encode(cmp.Or(shown, withheldText))
		}
	}
	return value
}

// arguments returns the object that takes the place of a call's arguments, or nil if they stay.
func (s *sifter) arguments(text string) jsontext.Value {
	switch shown := s.shown(textPiece, text); shown {
	case text:
		return nil
	case "":
		return jsontext.Value("{}")
	default:
		return encode(object{"arguments": encode(shown)})
	}
}
