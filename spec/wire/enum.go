package wire

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// enum is a string with a closed set of values. Each stands at the index that
// is its number in .NET; "" fills a number that has no value here.
type enum[E any] interface {
	~string
	values() []E
}

// numbered is an enum that the Pascal dialect writes as its number.
type numbered interface{ ordinal() int }

func ordinalOf[E enum[E]](e E) int { return slices.Index(e.values(), e) }

func known[E enum[E]](e E) bool { return e != "" && ordinalOf(e) >= 0 }

// ParseEnum returns the value of one of this package's enums that has the given name, in any case, or number.
func ParseEnum[E enum[E]](text string) (E, error) {
	var none E
	for number, value := range none.values() {
		if value != "" && (strings.EqualFold(text, string(value)) || text == strconv.Itoa(number)) {
			return value, nil
		}
	}
	var names []string
	for _, value := range none.values() {
		if value != "" {
			names = append(names, string(value))
		}
	}
	return none, formatError("must be one of " + strings.Join(names, ", "))
}

func readEnum[E enum[E]](dec *jsontext.Decoder, e *E) error {
	token, err := dec.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	*e, err = ParseEnum[E](token.String())
	return err
}
