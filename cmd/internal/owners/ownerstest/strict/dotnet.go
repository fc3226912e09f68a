package strict

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// dialect is a set of System.Text.Json's options. A field's tag `enum` lists its values in order.
type dialect struct{ pascalCase, enumNumbers bool }

var (
	web         = dialect{}                  // on the wire, and in the hashes of usage
	webDefaults = dialect{enumNumbers: true} // JsonSerializerDefaults.Web with no converter
	defaults    = dialect{true, true}        // no options at all
)

// raw is JSON that is passed on as it is: a decimal, or a part of the owners' state that no rule reads.
type raw = jsontext.Value

func encode[T any](d dialect, value T) string {
	w := writer{dialect: d}
	w.value(reflect.ValueOf(value), "")
	return w.String()
}

// same is the equality of records.
func same[T any](a, b T) bool { return encode(web, a) == encode(web, b) }

const unreadable = "runtime_request_invalid"

// decode refuses a member or an enum's value that upstream does not know.
func decode[T any](text []byte) (value T, _ error) {
	var w writer
	err := json.Unmarshal(text, &value, json.RejectUnknownMembers(true))
	if w.value(reflect.ValueOf(value), ""); cmp.Or(err, w.unknown) != nil {
		return value, &Refusal{unreadable, "JsonUnmappedMemberHandling.Disallow", []string{"JSON that it knows: " + cmp.Or(err, w.unknown).Error()}}
	}
	return value, nil
}

type writer struct {
	strings.Builder
	dialect
	unknown error
}

func (w *writer) value(v reflect.Value, enum string) {
	switch value := v.Interface().(type) {
	case raw:
		w.WriteString(cmp.Or(string(value), "null"))
	case []byte:
		fmt.Fprintf(w, `"%s"`, base64.StdEncoding.EncodeToString(value))
	case uuid.UUID:
		fmt.Fprintf(w, `"%s"`, value)
	case time.Time:
		w.WriteString(value.Format(`"2006-01-02T15:04:05.9999999-07:00"`))
	case string:
		w.text(value, enum)
	case bool, int64:
		fmt.Fprint(w, value)
	default:
		w.composite(v)
	}
}

func (w *writer) composite(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Struct:
		w.object(v)
	case v.Kind() == reflect.Slice:
		w.WriteByte('[')
		for i := range v.Len() {
			w.WriteString(strings.Repeat(",", min(i, 1)))
			w.value(v.Index(i), "")
		}
		w.WriteByte(']')
	case v.IsNil():
		w.WriteString("null")
	default:
		w.value(v.Elem(), "")
	}
}

func (w *writer) object(v reflect.Value) {
	w.WriteByte('{')
	separator := ""
	for _, field := range reflect.VisibleFields(v.Type()) {
		member := v.FieldByIndex(field.Index)
		name, optional := strings.CutSuffix(field.Tag.Get("json"), ",omitzero")
		if field.Anonymous || optional && member.IsZero() {
			continue
		}
		if w.pascalCase {
			name = strings.ToUpper(name[:1]) + name[1:]
		}
		fmt.Fprintf(w, `%s"%s":`, separator, name)
		w.value(member, field.Tag.Get("enum"))
		separator = ","
	}
	w.WriteByte('}')
}

// text escapes as JavaScriptEncoder.Default does.
func (w *writer) text(s, enum string) {
	if number := slices.Index(strings.Split(enum, ","), s); enum != "" && s != "" && number < 0 {
		w.unknown = fmt.Errorf("%q is none of %s", s, enum)
	} else if enum != "" && w.enumNumbers {
		fmt.Fprint(w, number)
		return
	}
	w.WriteByte('"')
	for _, unit := range utf16.Encode([]rune(s)) {
		switch short := strings.IndexRune("\b\t\n\f\r\\", rune(unit)); {
		case short >= 0:
			fmt.Fprintf(w, `\%c`, `btnfr\`[short])
		case unit < ' ' || unit > '~' || strings.ContainsRune("\"&'+<>`", rune(unit)):
			fmt.Fprintf(w, `\u%04X`, unit)
		default:
			w.WriteByte(byte(unit))
		}
	}
	w.WriteByte('"')
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// derive is new Guid(…) of the start of a SHA-256: its first three groups are little-endian.
func derive(parts ...string) uuid.UUID {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	slices.Reverse(sum[:4])
	slices.Reverse(sum[4:6])
	slices.Reverse(sum[6:8])
	return uuid.UUID(sum[:16])
}

// digits is a Guid's format N.
func digits(id uuid.UUID) string { return hex.EncodeToString(id[:]) }

var hashForm = regexp.MustCompile(`^[0-9a-f]{64}$`)

func areHashes(values ...string) bool {
	return !slices.ContainsFunc(values, func(value string) bool { return !hashForm.MatchString(value) })
}

// isText reports whether s is not blank, is within a String's Length, and has only the allowed control characters.
func isText(s string, length int, allowed string) bool {
	return strings.TrimSpace(s) != "" && len(utf16.Encode([]rune(s))) <= length &&
		!strings.ContainsFunc(s, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune(allowed, r) })
}

// canonical returns the Guid that s is in format D, or else the empty one.
func canonical(s string) uuid.UUID {
	if id, err := uuid.Parse(s); err == nil && id.String() == s {
		return id
	}
	return uuid.Nil
}

// distinct reports whether no ID is empty or repeated.
func distinct(ids ...uuid.UUID) bool {
	seen := map[uuid.UUID]bool{uuid.Nil: true}
	for _, id := range ids {
		seen[id] = true
	}
	return len(seen) == len(ids)+1
}
