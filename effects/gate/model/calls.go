package model

import (
	"bytes"
	"crypto/rand"
	"regexp"
	"sync"
)

const (
	// aliasPrefix begins the IDs that the gate makes up.
	aliasPrefix = "call_host_"
	// repeatPrefix marks a call whose ID another call of the same response has. It is refused,
	// since the provider could not tell their results apart.
	repeatPrefix = aliasPrefix + "repeat_"
)

// usableID is an ID that the runtime and the owners take as it is.
var usableID = regexp.MustCompile(`^[\w.:-]{1,60}$`)

// callNames gives the tool calls of one response IDs that are short and new in the
// conversation, as approvals need them. Providers number calls from zero in each
// response, pack kilobytes of state into an ID, or give none.
type callNames struct {
	// request is the conversation so far. It lacks what was compacted, so inTurn has the turn's IDs too.
	request []byte
	inTurn  *sync.Map

	given map[occurrence]string
	// aliases are the provider's IDs, by the ones that stand for them.
	aliases map[string]string
}

func newCallNames(request []byte, inTurn *sync.Map) *callNames {
	return &callNames{request: request, inTurn: inTurn, given: map[occurrence]string{}, aliases: map[string]string{}}
}

// occurrence is the nth call of a response that has an ID, or that has none.
type occurrence struct {
	id string
	n  int
}

// listing counts the calls of a response by their IDs. A stream of Responses lists them three times.
type listing map[string]int

// forRuntime returns the ID that the runtime is to know the next call of a listing by.
func (c *callNames) forRuntime(in listing, id string) string {
	call := occurrence{id, in[id]}
	in[id]++
	name, known := c.given[call]
	switch {
	case known:
	case id != "" && call.n > 0:
		name = repeatPrefix + rand.Text()
	case !usableID.MatchString(id) || c.used(id):
		name = aliasPrefix + rand.Text()
	default:
		name = id
	}
	if c.given[call] = name; id != "" && id != name {
		c.aliases[name] = id
	}
	return name
}

func (c *callNames) used(id string) bool {
	_, inTurn := c.inTurn.LoadOrStore(id, struct{}{})
	return inTurn || bytes.Contains(c.request, []byte(`id":"`+id+`"`))
}

// aliased matches an alias as a whole JSON string. Inside another string its quotes would be escaped.
var aliased = regexp.MustCompile(`"` + aliasPrefix + `\w+"`)

// withProvidersIDs undoes the aliases in a request.
func withProvidersIDs(body []byte, aliases map[string]string) []byte {
	if len(aliases) == 0 {
		return body
	}
	return aliased.ReplaceAllFunc(body, func(alias []byte) []byte {
		if id, ok := aliases[string(bytes.Trim(alias, `"`))]; ok {
			return encode(id)
		}
		return alias
	})
}
