package wire

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"hash"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

// dialect is a way in which upstream's .NET serializer writes compact JSON.
// Hashes cover those exact bytes. All dialects escape strings alike.
type dialect int

const (
	// wireDialect has the names and enums of the wire.
	wireDialect dialect = iota
	// pascalDialect has PascalCase names and, mostly, numbers for enums.
	pascalDialect
	// observationDialect is wireDialect, but with Facts in pascalDialect, and times as escaped UTC of fixed width.
	observationDialect
	// referenceDialect has the names of the wire, and numbers for enums.
	referenceDialect
)

// dotnet writes wire types in a dialect.
type dotnet struct{ buf []byte }

func hashIn[T any](d dialect, v T) Hash { return HashBytes(encodeIn(d, v)) }

// EncodeAsUpstream returns the very bytes that upstream's serializer writes for v, for
// a reader that hashes them. Its fields need JSON tags, and the kinds that wire types use.
func EncodeAsUpstream[T any](v T) []byte { return encodeIn(wireDialect, v) }

func encodeIn[T any](d dialect, v T) []byte {
	var w dotnet
	w.value(d, reflect.ValueOf(&v).Elem())
	return w.buf
}

func (w *dotnet) put(s string) { w.buf = append(w.buf, s...) }

// separate writes a comma unless this is the first item.
func (w *dotnet) separate() {
	if last := w.buf[len(w.buf)-1]; last != '{' && last != '[' {
		w.put(",")
	}
}

// value writes v, which must be addressable.
func (w *dotnet) value(d dialect, v reflect.Value) {
	if w.special(d, v) {
		return
	}
	switch v.Kind() {
	case reflect.String:
		w.text(v.String())
	case reflect.Int, reflect.Int64:
		w.buf = strconv.AppendInt(w.buf, v.Int(), 10)
	case reflect.Bool:
		w.buf = strconv.AppendBool(w.buf, v.Bool())
	case reflect.Pointer:
		if v.IsNil() {
			w.put("null")
		} else {
			w.value(d, v.Elem())
		}
	case reflect.Slice:
		w.array(d, v)
	case reflect.Struct:
		w.object(d, v)
	default:
		panic("wire: " + v.Type().String() + " is not a wire type")
	}
}

// special writes the types that are not written as their kind is, and reports whether v is one.
func (w *dotnet) special(d dialect, v reflect.Value) bool {
	switch x := v.Addr().Interface().(type) {
	case *UUID:
		w.text(x.String())
	case *Decimal:
		w.put(x.String())
	case *Time:
		w.time(d, *x)
	case *jsontext.Value:
		w.raw(d, *x)
	case *map[string]int64:
		w.counts(*x)
	case *Facts:
		if d == observationDialect {
			d = pascalDialect
		}
		w.object(d, v)
	case *GuardStage, *GuardCode, *LimitKind:
		w.text(d.name(v.String()))
	case numbered:
		if d != pascalDialect && d != referenceDialect {
			return false
		}
		w.buf = strconv.AppendInt(w.buf, int64(x.ordinal()), 10)
	default:
		return false
	}
	return true
}

func (d dialect) name(wireName string) string {
	if d == pascalDialect {
		return upperFirst(wireName)
	}
	return wireName
}

func (w *dotnet) time(d dialect, t Time) {
	if d == observationDialect {
		w.text(t.Time().Format("2006-01-02T15:04:05.0000000-07:00"))
		return
	}
	w.put(`"` + t.String() + `"`) // .NET leaves the plus sign of a time unescaped
}

func (w *dotnet) array(d dialect, v reflect.Value) {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		w.put(`"` + base64.StdEncoding.EncodeToString(v.Bytes()) + `"`)
		return
	}
	w.put("[")
	for i := range v.Len() {
		w.separate()
		w.value(d, v.Index(i))
	}
	w.put("]")
}

func (w *dotnet) object(d dialect, v reflect.Value) {
	w.put("{")
	for _, m := range membersOf(v.Type()) {
		field := v.FieldByIndex(m.index)
		switch {
		case m.name == "":
			if field.Len() > 0 {
				w.rawItems(d, opened(field.Bytes()), "")
			}
		case !m.omitZero || !field.IsZero():
			w.separate()
			w.key(d.name(m.name))
			w.value(d, field)
		}
	}
	w.put("}")
}

func (w *dotnet) key(name string) {
	w.text(name)
	w.put(":")
}

func (w *dotnet) counts(counts map[string]int64) {
	w.put("{")
	for _, name := range sortedKeys(counts) {
		w.separate()
		w.key(name)
		w.buf = strconv.AppendInt(w.buf, counts[name], 10)
	}
	w.put("}")
}

// raw writes JSON of unknown type. Enums in it cannot be told from text, and stay as they came, but for [rawEnums].
func (w *dotnet) raw(d dialect, value jsontext.Value) {
	if len(value) == 0 {
		w.put("null")
		return
	}
	w.rawValue(d, jsontext.NewDecoder(bytes.NewBuffer(value)), "")
}

// rawEnums has the number of each value of the enums that a binding's opaque members hold, by member and value.
var rawEnums = map[[2]string]numbered{
	{"scope", string(ProviderOfPlatform)}: ProviderOfPlatform, {"scope", string(ProviderOfProject)}: ProviderOfProject,
	{"sourceMode", string(SourceHosted)}: SourceHosted, {"sourceMode", string(SourceBYOK)}: SourceBYOK,
}

// keepsCase reports whether a name in a raw object is the same in every dialect: a dictionary's key, or a type's discriminator.
func keepsCase(object, name string) bool {
	return object == "modelMultipliers" || object == "modelTokenRates" || object == "provenance" && name == "source"
}

// opened returns a decoder that stands inside an object.
func opened(object []byte) *jsontext.Decoder {
	dec := jsontext.NewDecoder(bytes.NewBuffer(object))
	_, _ = dec.ReadToken() // a failure shows as the end of the members
	return dec
}

// rawValue copies the next value, which is that of the named member. Decoding has checked the syntax; on bad JSON
// the output just ends, and the hash matches nothing.
func (w *dotnet) rawValue(d dialect, dec *jsontext.Decoder, member string) bool {
	token, err := dec.ReadToken()
	if err != nil {
		return false
	}
	switch text := token.String(); token.Kind() {
	case '{', '[':
		w.put(text)
		return w.rawItems(d, dec, member) && w.rawValue(d, dec, member)
	case '"':
		var t Time
		if enum := rawEnums[[2]string{member, text}]; enum != nil && d == pascalDialect {
			w.put(strconv.Itoa(enum.ordinal()))
		} else if t.UnmarshalText([]byte(text)) == nil && t.String() == text {
			w.time(d, t)
		} else {
			w.text(text)
		}
	default:
		w.put(text)
	}
	return true
}

// rawItems copies members or elements, up to the closing bracket.
func (w *dotnet) rawItems(d dialect, dec *jsontext.Decoder, parent string) bool {
	container, _ := dec.StackIndex(dec.StackDepth())
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		w.separate()
		var member string
		if container == '{' {
			name, err := dec.ReadToken()
			if err != nil {
				return false
			}
			if member = name.String(); keepsCase(parent, member) {
				w.key(member)
			} else {
				w.key(d.name(member))
			}
		}
		if !w.rawValue(d, dec, member) {
			return false
		}
	}
	return true
}

// plain reports whether .NET's default encoder leaves a character as it is.
func plain(r rune) bool {
	switch r {
	case '"', '\\', '&', '\'', '+', '<', '>', '`':
		return false
	}
	return ' ' <= r && r <= '~'
}

func (w *dotnet) text(s string) {
	w.put(`"`)
	for _, r := range s {
		if plain(r) {
			w.buf = append(w.buf, byte(r))
		} else {
			w.escape(r)
		}
	}
	w.put(`"`)
}

func (w *dotnet) escape(r rune) {
	const digits = "0123456789ABCDEF"
	switch short := strings.IndexRune("\b\t\n\f\r\\", r); {
	case short >= 0:
		w.buf = append(w.buf, '\\', `btnfr\`[short])
	case r > 0xFFFF:
		high, low := utf16.EncodeRune(r)
		w.escape(high)
		w.escape(low)
	default:
		w.buf = append(w.buf, '\\', 'u', digits[r>>12], digits[r>>8&15], digits[r>>4&15], digits[r&15])
	}
}

// writeFrame hashes data after its length, as four big-endian bytes.
func writeFrame(sum hash.Hash, data []byte) {
	sum.Write(binary.BigEndian.AppendUint32(nil, uint32(len(data))))
	sum.Write(data)
}

// CompareUTF16 orders strings as .NET's ordinal comparer does: by UTF-16 unit.
// Those that are not valid UTF-8, as a file's name may be, still get a total order.
func CompareUTF16(a, b string) int {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(utf16Rank(a[i]), utf16Rank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}

// utf16Rank moves the lead bytes of U+E000 to U+FFFF behind all others. The two
// encodings disagree only there: UTF-16 puts surrogate pairs before that range.
func utf16Rank(b byte) int {
	if b == 0xEE || b == 0xEF {
		return int(b) + 0x100
	}
	return int(b)
}

func sortedKeys[V any](m map[string]V) []string {
	return slices.SortedFunc(maps.Keys(m), CompareUTF16)
}

// utf16Length is the length of a string as .NET counts it.
func utf16Length(s string) int {
	units := 0
	for _, r := range s {
		units += utf16.RuneLen(r)
	}
	return units
}
