package mcp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// maxToolName is what providers take.
	maxToolName        = 64
	maxDefinitionBytes = 32 << 10
	// maxListed bounds what is read of one server's list, and maxListedBytes what is kept of it.
	maxListed      = 1000
	maxListedBytes = 1 << 20
)

// Tool is what the model is told about a server's tool.
type Tool struct {
	// Name is SERVER__TOOL.
	Name        string `json:"-"`
	Description string `json:"description"`
	// Schema is a JSON Schema for an object.
	Schema map[string]any `json:"inputSchema"`

	server *server
	// ownName is what the server calls it.
	ownName string
	// pin is the description and the schema as a person would read them, and size what they take in a request.
	pin  string
	size int
}

// listing is what a server offers.
type listing struct {
	tools []Tool
	// withheld and oversize name the tools that are left out.
	withheld, oversize []string
	// changes is how many of the link's announcements it takes into account.
	changes uint64
}

func (s *server) listTools(ctx context.Context) (err error) {
	defer func() { s.link.listFailure = err }()
	l := listing{changes: s.link.changes.Load()}
	session := s.link.session
	listed, err := within(ctx, listTimeout, func(ctx context.Context) (listing, error) { return s.read(ctx, session, l) })
	if err != nil {
		return err
	}
	pins := map[string]string{}
	for _, tool := range listed.tools {
		pins[tool.Name] = tool.pin
	}
	waiting, err := s.ToolPins.check(s.name, pins)
	if err != nil {
		return err
	}
	listed.withheld = slices.Sorted(maps.Keys(waiting))
	listed.tools = slices.DeleteFunc(listed.tools, func(tool Tool) bool { return waiting[tool.Name] != "" })
	s.listing = listed
	return nil
}

func (s *server) read(ctx context.Context, session *sdk.ClientSession, l listing) (listing, error) {
	if offers := session.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return l, nil
	}
	count, size := 0, 0
	for given, err := range session.Tools(ctx, nil) {
		if err != nil {
			return l, fmt.Errorf("it did not list its tools: %w", err)
		}
		if count++; count > maxListed {
			return l, fmt.Errorf("it lists more than %d tools", maxListed)
		}
		if s.only != nil && !slices.Contains(s.only, given.Name) && !slices.Contains(s.only, "*") || slices.Contains(s.without, given.Name) {
			continue
		}
		switch tool := s.define(given); {
		case slices.ContainsFunc(l.tools, func(other Tool) bool { return other.Name == tool.Name }):
		case tool.size > maxDefinitionBytes || size+tool.size > maxListedBytes:
			l.oversize = append(l.oversize, tool.Name)
		default:
			l.tools, size = append(l.tools, tool), size+tool.size
		}
	}
	// A provider's prompt cache holds only while the order does.
	slices.SortFunc(l.tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	return l, nil
}

func (s *server) define(given *sdk.Tool) Tool {
	redact := s.secrets.long().redact // A definition is stored, so it may hold no token.
	tool := Tool{Name: toolName(s.name, redact(given.Name)), Description: redact(given.Description), server: s, ownName: given.Name}
	// What is not an object is taken for an empty one.
	if json.Unmarshal([]byte(redact(encode(given.InputSchema))), &tool.Schema) != nil || tool.Schema == nil {
		tool.Schema = map[string]any{}
	}
	// The runtime drops a tool whose schema lacks this type, and providers refuse a whole request over the rest.
	tool.Schema["type"] = "object"
	if tool.Schema["properties"] == nil {
		tool.Schema["properties"] = map[string]any{}
	}
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "enum", "not"} {
		if rule, found := tool.Schema[keyword]; found {
			tool.Description += fmt.Sprintf("\nThe arguments must also satisfy {%q:%s}", keyword, encode(rule))
			delete(tool.Schema, keyword)
		}
	}
	if tool.size = len(tool.Name) + len(encode(tool)); tool.size <= maxDefinitionBytes {
		tool.pin = encode(tool, jsontext.WithIndent("  "))
	}
	return tool
}

// encode is for values that were decoded from JSON, and so cannot fail.
func encode(value any, options ...json.Options) string {
	text, _ := json.Marshal(value, append(options, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))...)
	return string(text)
}

// toolName depends on no other tool, so that a rule or a pin never comes to mean another.
func toolName(server, tool string) string {
	const markLength = 7
	name := server + "__" + safeName(tool)
	if len(name) > maxToolName || safeName(tool) != tool {
		return fmt.Sprintf("%.*s_%.6s", maxToolName-markLength, name, wire.HashText(tool))
	}
	return name
}

// safeName has only what the runtime and providers take in a name.
func safeName(name string) string {
	return strings.Map(func(c rune) rune {
		if c == '-' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' {
			return c
		}
		return '_'
	}, name)
}
