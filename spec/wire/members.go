package wire

import (
	"reflect"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Extra holds the members of an owner's reply that this package does not know,
// so that a newer owner gets them back, in echoes and in hashes. They are
// written after the known members. Small keys such as [Resource] have no Extra,
// which lets == compare them.
type Extra struct {
	Unknown jsontext.Value `json:",embed"`
}

// member is a struct field as JSON sees it.
type member struct {
	name     string // "" for the unknown members
	index    []int
	omitZero bool
}

var memberCache sync.Map // reflect.Type → []member

// membersOf lists a struct's members in order, with embedded structs flattened.
func membersOf(t reflect.Type) []member {
	if cached, ok := memberCache.Load(t); ok {
		return cached.([]member)
	}
	var members []member
	for _, field := range reflect.VisibleFields(t) {
		tag, tagged := field.Tag.Lookup("json")
		if !tagged {
			continue
		}
		name, option, _ := strings.Cut(tag, ",")
		members = append(members, member{name, field.Index, option == "omitzero"})
	}
	memberCache.Store(t, members)
	return members
}

func upperFirst(s string) string {
	if s == "" || s[0] < 'a' || s[0] > 'z' {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}
