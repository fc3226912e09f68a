package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var (
	encodeOptions = json.JoinOptions(json.Deterministic(true), jsontext.PreserveRawStrings(true))
	// Names match in any case, but "message_id" is not "messageId".
	replyOptions   = json.JoinOptions(json.MatchCaseInsensitiveNames(true), jsonv1.MatchCaseSensitiveDelimiter(true))
	requestOptions = json.JoinOptions(replyOptions, json.RejectUnknownMembers(true), json.WithUnmarshalers(
		json.JoinUnmarshalers(json.UnmarshalFromFunc(readQuoted[int]), json.UnmarshalFromFunc(readQuoted[int64]))))
)

// Encode returns a body as compact JSON. It fails on text that is not UTF-8.
func Encode[T any](body T) ([]byte, error) { return json.Marshal(&body, encodeOptions) }

// DecodeRequest reads a request body strictly. It refuses unknown and duplicate
// members, invalid UTF-8, trailing data, deep nesting and a body that is null,
// with an [*Error] that names the cause and the member but no value. As
// upstream does, it matches names in any case and accepts quoted numbers.
//
// A member that is missing or null stays zero, so Validate the result.
func DecodeRequest[T any](body []byte) (T, error) {
	var request, none T
	if err := decode(body, &request, requestOptions); err != nil {
		return none, Errorf(CodeRequestInvalid, "%w", err)
	}
	if path := firstUnknown(reflect.ValueOf(&request)); path != "" {
		return none, Errorf(CodeRequestInvalid, "unknown member %s", quoteName(path))
	}
	return request, nil
}

// DecodeReply reads an owner's reply. It is as strict as [DecodeRequest], except
// that unknown members go to the nearest [Extra] or are dropped. It fails with
// [CodeOwnerContractInvalid].
func DecodeReply[T any](body []byte) (T, error) {
	var reply, none T
	if err := decode(body, &reply, replyOptions); err != nil {
		return none, Errorf(CodeOwnerContractInvalid, "%w", err)
	}
	return reply, nil
}

// formatError says what a value must look like. It never quotes the value, so a caller may see it.
type formatError string

func (e formatError) Error() string { return string(e) }

func decode[T any](body []byte, into *T, options json.Options) error {
	body = bytes.TrimPrefix(body, []byte("\uFEFF")) // some editors save a byte order mark
	switch trimmed := bytes.TrimSpace(body); {
	case len(trimmed) == 0:
		return errors.New("the body is empty")
	case string(trimmed) == "null":
		return errors.New("the body is null")
	case tooDeep(body):
		return fmt.Errorf("the body is nested more than %d deep", MaxDepth)
	}
	if err := json.Unmarshal(body, into, options); err != nil {
		return errors.New(explain(err, body))
	}
	return nil
}

// tooDeep is exact for valid JSON; anything else is refused afterwards.
func tooDeep(body []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(body) && depth <= MaxDepth; i++ {
		switch c := body[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > MaxDepth
}

// explain rewords the library's errors, which quote the input.
func explain(err error, body []byte) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return explainSyntax(syntax, body)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return "malformed JSON"
	}
	if errors.Is(err, json.ErrUnknownName) {
		return "unknown member " + quoteName(string(semantic.JSONPointer))
	}
	if format, ok := errors.AsType[formatError](err); ok {
		return place(semantic.JSONPointer) + " " + format.Error()
	}
	return place(semantic.JSONPointer) + " must be " + expectation(semantic.GoType)
}

func explainSyntax(err *jsontext.SyntacticError, body []byte) string {
	offset := min(int(err.ByteOffset), len(body))
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return "duplicate member " + quoteName(string(err.JSONPointer))
	case !utf8.Valid(body):
		return "invalid UTF-8 in " + place(err.JSONPointer)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "malformed JSON: the body ends early"
	case jsontext.Value(body[:offset]).IsValid():
		return fmt.Sprintf("trailing data at byte %d, after the JSON value", offset)
	case bytes.HasPrefix(body[offset:], []byte(`\u`)):
		return "invalid Unicode escape or lone surrogate in " + place(err.JSONPointer)
	}
	return fmt.Sprintf("malformed JSON at byte %d, in %s", offset, place(err.JSONPointer))
}

func place(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "the body"
	}
	return "member " + quoteName(string(pointer))
}

// quoteName makes a name that the sender chose safe for a header or a terminal.
func quoteName(name string) string { return fmt.Sprintf("%+.120q", name) }

func expectation(t reflect.Type) string {
	switch {
	case t == nil:
		return "of another type"
	case t == reflect.TypeFor[UUID]():
		return "a UUID"
	case t == reflect.TypeFor[[]byte]():
		return "base64 text"
	case t.Kind() == reflect.String, t == reflect.TypeFor[Time]():
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "an array"
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return "an object"
	}
	return "a whole number"
}

// readQuoted reads an integer in quotes, and leaves any other value to the library.
func readQuoted[N int | int64](dec *jsontext.Decoder, n *N) error {
	if dec.PeekKind() != '"' {
		return errors.ErrUnsupported
	}
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	parsed, err := strconv.ParseInt(token.String(), 10, reflect.TypeFor[N]().Bits())
	*n = N(parsed)
	return err
}

// firstUnknown returns the path of the first member that an [Extra] caught, or "".
// The library rejects unknown members only where there is no place to keep them.
func firstUnknown(v reflect.Value) string {
	switch v.Kind() {
	case reflect.Pointer:
		return firstUnknown(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() != reflect.Struct {
			return ""
		}
		for i := range v.Len() {
			if path := firstUnknown(v.Index(i)); path != "" {
				return "/" + strconv.Itoa(i) + path
			}
		}
	case reflect.Struct:
		for _, m := range membersOf(v.Type()) {
			field := v.FieldByIndex(m.index)
			if m.name == "" && field.Len() > 0 {
				return "/" + firstName(field.Bytes())
			}
			if path := firstUnknown(field); path != "" {
				return "/" + m.name + path
			}
		}
	}
	return ""
}

// firstName returns the first name in an object that has been parsed before.
func firstName(object []byte) string {
	name, _ := jsontext.NewDecoder(bytes.NewReader(object[1:])).ReadToken()
	return name.String()
}
