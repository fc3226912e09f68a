package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/uuid"
)

// UUID is written in lowercase with dashes. Its zero value is the nil UUID.
type UUID = uuid.UUID

func withoutDashes(id UUID) string { return hex.EncodeToString(id[:]) }

// Hash is a SHA-256 digest as 64 lowercase hex digits.
type Hash string

// HashBytes hashes material or a configuration.
func HashBytes(data []byte) Hash {
	digest := sha256.Sum256(data)
	return hexHash(digest[:])
}

// HashText hashes the UTF-8 of a prompt, an answer or a cursor.
func HashText(text string) Hash { return HashBytes([]byte(text)) }

func hexHash(digest []byte) Hash { return Hash(hex.EncodeToString(digest)) }

// Valid reports whether h is 64 lowercase hex digits.
func (h Hash) Valid() bool {
	return len(h) == 2*sha256.Size && strings.Trim(string(h), "0123456789abcdef") == ""
}

// Secret is a credential. It is redacted by fmt and slog, also inside a struct.
// Only [Secret.Reveal] and this project's JSON library give its value.
type Secret string

const redacted = "[redacted]"

// Reveal returns the credential itself.
func (s Secret) Reveal() string { return string(s) }

// String returns a placeholder.
func (Secret) String() string { return redacted }

// Format prints a placeholder, whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// LogValue logs a placeholder.
func (Secret) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalJSON gives encoding/json a placeholder, because slog logs structs through that package.
func (Secret) MarshalJSON() ([]byte, error) { return []byte(strconv.Quote(redacted)), nil }

// MarshalJSONTo writes the credential itself, except for encoding/json, which calls this method from Go 1.27 on.
func (s Secret) MarshalJSONTo(enc *jsontext.Encoder) error {
	if legacy, _ := json.GetOption(enc.Options(), jsonv1.CallMethodsWithLegacySemantics); legacy {
		s = redacted
	}
	return enc.WriteToken(jsontext.String(string(s)))
}

// Time is a .NET DateTimeOffset: an instant in steps of 100 ns, and the offset
// that it was written with. The operator == compares both, as hashes do.
type Time struct {
	ticks  int64 // since 0001-01-01 UTC
	offset int   // seconds east of UTC
}

const (
	timeLayout     = "2006-01-02T15:04:05.9999999-07:00"
	nanosPerTick   = 100
	ticksPerSecond = 10_000_000
	secondsTo1970  = 62_135_596_800
)

// NewTime returns t in UTC, cut to the precision of the wire.
func NewTime(t time.Time) Time {
	return Time{ticks: (t.Unix()+secondsTo1970)*ticksPerSecond + int64(t.Nanosecond()/nanosPerTick)}
}

// Time returns the instant, in UTC.
func (t Time) Time() time.Time {
	return time.Unix(t.ticks/ticksPerSecond-secondsTo1970, t.ticks%ticksPerSecond*nanosPerTick).UTC()
}

// IsZero reports whether the time is unset.
func (t Time) IsZero() bool { return t == Time{} }

// Equal reports whether both are the same instant, whatever their offsets.
func (t Time) Equal(other Time) bool { return t.ticks == other.ticks }

// Before reports whether t is earlier than other.
func (t Time) Before(other Time) bool { return t.ticks < other.ticks }

// After reports whether t is later than other.
func (t Time) After(other Time) bool { return t.ticks > other.ticks }

// String returns the time as the wire spells it.
func (t Time) String() string { return t.Time().In(time.FixedZone("", t.offset)).Format(timeLayout) }

// MarshalText writes an offset, and up to seven fraction digits without trailing zeros.
func (t Time) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads any RFC 3339 time.
func (t *Time) UnmarshalText(text []byte) error {
	var parsed time.Time
	if parsed.UnmarshalText(text) != nil {
		return formatError("must be a time such as 2030-01-01T00:00:00+00:00")
	}
	*t = NewTime(parsed)
	_, t.offset = parsed.Zone()
	return nil
}
