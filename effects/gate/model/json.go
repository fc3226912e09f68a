package model

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// object is a JSON object whose members stay as they were written, so that the
// gate can change one without knowing the others.
type object map[string]jsontext.Value

// lenient takes what providers send, and passes strings on as they came.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
	jsontext.PreserveRawStrings(true), json.Deterministic(true))

// as reads an optional member. It is zero if the member is absent or of another type.
func as[T any](value jsontext.Value) (v T) {
	if len(value) > 0 {
		_ = json.Unmarshal(value, &v, lenient)
	}
	return v
}

// objectIn is never nil, so it can be written to.
func objectIn(value jsontext.Value) object {
	if o := as[object](value); o != nil {
		return o
	}
	return object{}
}

func objectsIn(list jsontext.Value) []object {
	return slices.DeleteFunc(as[[]object](list), func(o object) bool { return o == nil })
}

func encode[T any](v T) jsontext.Value {
	value, _ := json.Marshal(v, lenient) // The gate encodes only its own types, and JSON that it has read.
	return value
}

func (o object) text(name string) string { return as[string](o[name]) }

// blank reports whether a member says nothing.
func blank(value jsontext.Value) bool {
	switch string(value) {
	case "", "null", `""`, "[]", "{}":
		return true
	}
	return false
}

// textOf reads content, which every wire format gives as a string or as a list of parts.
func textOf(content jsontext.Value) string {
	if content.Kind() != '[' {
		return as[string](content)
	}
	var text strings.Builder
	for _, part := range objectsIn(content) {
		text.WriteString(part.text("text"))
	}
	return text.String()
}

// canonical spells JSON in one way, since a resumed runtime spells it anew. Other text stays as it is.
func canonical(text []byte) string {
	value := jsontext.Value(bytes.Clone(text))
	if value.Canonicalize() != nil {
		return string(text)
	}
	return string(value)
}

// digest names a part of the conversation without holding its words.
type digest string

func digestOf(parts ...string) digest {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return digest(base64.RawURLEncoding.EncodeToString(sum[:12]))
}

// head returns at most the first limit bytes of text, as valid UTF-8.
func head(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
