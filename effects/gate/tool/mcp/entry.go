package mcp

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
	"golang.org/x/net/http/httpguts"

	netgate "github.com/agenthost/agenthost/effects/gate/net"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	defaultStartWait   = 20 * time.Second
	defaultCallTimeout = 5 * time.Minute
)

// entry is one server of the file. It has a command or a URL.
type entry struct {
	name string
	// source is the entry as it was written, with no variable filled in.
	source  string
	secrets secrets

	kind string
	// only lists the tools that are wanted, and without those that are not. A nil only is all of them.
	only, without          []string
	startWait, callTimeout time.Duration
	acceptDefaults         bool

	command, cwd          string
	args, env             []string
	allowRead, allowWrite []string
	allowNet              netgate.Allowlist

	url       string
	headers   http.Header
	allowHTTP bool
}

// field is one member of an entry, as it is being read.
type field struct {
	*reader
	*entry
	key   string
	value hujson.Value
}

// A member is for every server, or for those with a command or with a URL alone.
const (
	forCommand = "command"
	forURL     = "url"
)

var fields = map[string]struct {
	needs string
	read  func(field)
}{
	"type":           {"", func(f field) { f.kind = strings.ToLower(f.string()) }},
	"tools":          {"", func(f field) { f.only = list(f, field.string) }},
	"excludeTools":   {"", func(f field) { f.without = list(f, field.string) }},
	"startWait":      {"", func(f field) { f.startWait = f.duration(startTimeout) }},
	"callTimeout":    {"", func(f field) { f.callTimeout = f.duration(time.Hour) }},
	"acceptDefaults": {"", func(f field) { f.acceptDefaults = f.boolean(f.key, f.value) }},

	"command":    {forCommand, func(f field) { f.command = strings.TrimSpace(f.string()) }},
	"args":       {forCommand, func(f field) { f.args = list(f, field.string) }},
	"env":        {forCommand, func(f field) { f.pairs(field.variable) }},
	"cwd":        {forCommand, func(f field) { f.cwd = f.path() }},
	"allowRead":  {forCommand, func(f field) { f.allowRead = list(f, field.path) }},
	"allowWrite": {forCommand, func(f field) { f.allowWrite = list(f, field.path) }},
	"allowNet":   {forCommand, func(f field) { f.allowNet = list(f, field.pattern) }},

	"url":       {forURL, func(f field) { f.url = strings.TrimSpace(f.string()) }},
	"headers":   {forURL, func(f field) { f.pairs(field.header) }},
	"allowHttp": {forURL, func(f field) { f.allowHTTP = f.boolean(f.key, f.value) }},
}

// otherNames are what other agents call a member. Theirs that map to "" change nothing here: the rules say what is asked.
var otherNames = map[string]string{
	"transport": "type", "transporttype": "type", "serverurl": "url", "httpurl": "url", "includetools": "tools", "disabledtools": "excludeTools",
	"description": "", "comment": "", "_comment": "", "$comment": "", "//": "",
	"name": "", "timeout": "", "autoapprove": "", "alwaysallow": "", "trust": "", "gallery": "", "version": "", "disabled": "",
}

// readEntry returns nil for a server that is disabled or has a fault.
func (r *reader) readEntry(name string, value hujson.Value) *entry {
	faults, disabled := len(r.faults), false
	var given []field
	e := &entry{name: name, source: sourceOf(value), startWait: defaultStartWait, callTimeout: defaultCallTimeout, headers: http.Header{}}
	r.members("the server "+name, value, func(key string, value hujson.Value) {
		disabled = disabled || strings.EqualFold(key, "disabled") && r.boolean(key, value)
		place := len(given)
		if strings.EqualFold(key, "env") {
			place = 0 // The other members may refer to it.
		}
		given = slices.Insert(given, place, field{r, e, key, value})
	})
	if disabled || len(r.faults) > faults {
		return nil
	}
	needs := map[string]field{}
	for _, f := range given {
		if known, ok := fields[f.knownKey()]; ok {
			known.read(f)
			needs[known.needs] = f
		}
	}
	if len(r.faults) > faults {
		return nil
	}
	switch {
	case (e.command == "") == (e.url == ""):
		r.fail(value, `the server %s needs either a "command" or a "url"`, name)
	case e.url != "" && needs[forCommand].key != "":
		r.fail(needs[forCommand].value, "%s is for a server with a command", needs[forCommand].key)
	case e.command != "" && needs[forURL].key != "":
		r.fail(needs[forURL].value, "%s is for a server with a url", needs[forURL].key)
	case e.url != "" && !wire.ValidModelURL(e.url, true):
		r.fail(value, "the url of %s must start with https:// or http://, and have no user or fragment", name)
	case e.url != "" && len(e.secrets) > 0 && !wire.ValidModelURL(e.url, e.allowHTTP):
		r.fail(value, `the token of %s would cross the network in the clear; use https, or add "allowHttp": true`, name)
	}
	r.grantWhatIsMeant(e)
	return e
}

// sourceOf is the same however the entry is laid out.
func sourceOf(value hujson.Value) string {
	value = value.Clone()
	value.Minimize()
	source := jsontext.Value(value.Pack())
	_ = source.Indent(jsontext.WithIndent("  "), jsontext.AllowDuplicateNames(true)) // It was parsed.
	return string(source)
}

// knownKey refuses a member that nobody knows, since it may have been meant to narrow what the server does.
func (f field) knownKey() string {
	if key, ok := otherNames[strings.ToLower(f.key)]; ok {
		return key
	}
	known := slices.Sorted(maps.Keys(fields))
	if i := slices.IndexFunc(known, func(key string) bool { return strings.EqualFold(key, f.key) }); i >= 0 {
		return known[i]
	}
	f.fail(f.value, "%.60q is not known; a server takes %s and disabled", f.key, strings.Join(known, ", "))
	return ""
}

// list never returns nil, which stands for a member that is not given.
func list[T any](f field, read func(field) T) []T {
	values := []T{}
	f.elements(f.key, f.value, func(element hujson.Value) { values = append(values, read(field{f.reader, f.entry, f.key, element})) })
	return values
}

func (f field) pairs(read func(field)) {
	f.members(f.key, f.value, func(name string, value hujson.Value) { read(field{f.reader, f.entry, name, value}) })
}

func (f field) string() string {
	text := f.expand(f.scalar(f.key, f.value))
	if strings.ContainsRune(text, 0) {
		f.fail(f.value, "%.60s holds a NUL character", f.key)
	}
	return text
}

func (f field) path() string { return pathFrom(f.workspace, f.string(), f.home()) }

func (r *reader) home() string {
	home, _ := r.lookupEnv("HOME")
	return home
}

func (f field) duration(most time.Duration) time.Duration {
	d, err := time.ParseDuration(f.string())
	if err != nil || d <= 0 || d > most {
		f.fail(f.value, `%s must be a time such as "30s", of at most %s`, f.key, most)
	}
	return d
}

func (f field) pattern() netgate.Pattern {
	pattern, err := netgate.ParsePattern(f.string())
	if err != nil {
		f.fail(f.value, "%s: %v", f.key, err)
	}
	return pattern
}

// secretName picks out the variables and headers whose value is a secret even if it is written in the file.
var secretName = regexp.MustCompile(`(?i)token|key|secret|passw|credential|auth|cookie`)

func (f field) pairValue() string {
	value := f.string()
	if secretName.MatchString(f.key) {
		// A server that refuses "Bearer X" may quote X alone.
		f.secrets.add(value[strings.LastIndexByte(value, ' ')+1:])
	}
	return value
}

func (f field) variable() {
	variable, err := sandbox.ExpandVariable(f.key + "=" + f.pairValue())
	if err != nil {
		f.fail(f.value, "env: %v", err)
	}
	f.env = append(f.env, variable)
}

func (f field) header() {
	value := strings.TrimSpace(f.pairValue())
	if !httpguts.ValidHeaderFieldName(f.key) || !httpguts.ValidHeaderFieldValue(value) {
		f.fail(f.value, "a header's name has only letters, digits and dashes, and its value is one line")
	}
	f.headers.Set(f.key, value)
}
