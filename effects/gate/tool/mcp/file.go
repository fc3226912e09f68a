package mcp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

const (
	maxFileBytes = 1 << 20
	// maxNesting bounds a file's objects and arrays, since the parser recurses with no limit of its own.
	maxNesting = 10_000
	maxServers = 32
	// maxServerName leaves half of a tool's name to the tool.
	maxServerName = 32
)

// File is an mcpServers file, with its variables filled in.
type File struct {
	// Path is absolute.
	Path string
	// Variables has the values that were taken from the environment, by name.
	Variables map[string]string

	entries []*entry
}

// Load reads a file. Relative paths in it start at the workspace. Its error
// has a line for each fault, with the place, and holds no value from the file or the environment.
func Load(path, workspace string, lookupEnv func(string) (string, bool)) (*File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not an ordinary file", path)
	}
	text, err := files.ReadText(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > maxNesting {
		return nil, fmt.Errorf("%s has more than %d objects and arrays", path, maxNesting)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}")
	}
	// The newline ends a comment on the last line.
	document, err := hujson.Parse(append(text, '\n'))
	if err != nil {
		// The parser would quote a token that lacks its quotes.
		reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), "literal: ")
		if strings.HasSuffix(reason, "invalid ") {
			reason += `value; text goes between " and ", with \\ for a backslash`
		}
		return nil, fmt.Errorf("%s is not JSON: %s", path, reason)
	}
	r := &reader{File: &File{Path: path, Variables: map[string]string{}}, text: text, workspace: workspace, lookupEnv: lookupEnv}
	r.readDocument(document)
	return r.File, errors.Join(slices.CompactFunc(r.faults, func(a, b error) bool { return a.Error() == b.Error() })...)
}

// reader goes on after a fault, so that all are reported at once.
type reader struct {
	*File
	text      []byte
	workspace string
	lookupEnv func(string) (string, bool)
	faults    []error
}

func (r *reader) fail(at hujson.Value, format string, args ...any) {
	line := 1 + bytes.Count(r.text[:at.StartOffset], []byte("\n"))
	r.faults = append(r.faults, fmt.Errorf("%s, line %d: %s", r.Path, line, fmt.Sprintf(format, args...)))
}

// readDocument leaves other members alone: some agents keep all their settings in this file.
func (r *reader) readDocument(document hujson.Value) {
	found := false
	r.members("the file", document, func(name string, value hujson.Value) {
		// VS Code calls them servers.
		if strings.EqualFold(name, "mcpServers") || name == "servers" {
			found = true
			r.members(name, value, r.readServer)
		}
	})
	if !found && r.faults == nil {
		r.fail(document, `there is no "mcpServers"; the file must look like {"mcpServers": {"NAME": {"command": "…"}}}`)
	}
	if len(r.entries) > maxServers {
		r.fail(document, "there are %d servers, and at most %d may be enabled", len(r.entries), maxServers)
	}
}

func (r *reader) readServer(given string, value hujson.Value) {
	// With no __ in a server's name, no rule for its tools can match another's.
	name := strings.Join(strings.FieldsFunc(safeName(given), func(c rune) bool { return c == '_' }), "_")
	e := r.readEntry(name, value)
	switch {
	case e == nil:
	case name == "" || len(name) > maxServerName:
		r.fail(value, "the name %.60q must have 1 to %d letters, digits, - and _", given, maxServerName)
	case slices.ContainsFunc(r.entries, func(other *entry) bool { return other.name == name }):
		r.fail(value, "two servers' tools would be called %s__…", name)
	default:
		r.entries = append(r.entries, e)
	}
}

// members calls read for each member of an object.
func (r *reader) members(what string, value hujson.Value, read func(name string, value hujson.Value)) {
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		r.fail(value, "%s must be an object, in { }", what)
		return
	}
	seen := map[string]bool{}
	for _, member := range object.Members {
		name := member.Name.Value.(hujson.Literal).String()
		if seen[name] {
			r.fail(member.Name, "%.60q is given twice", name)
		} else if member.Value.Value.Kind() != 'n' {
			read(name, member.Value)
		}
		seen[name] = true
	}
}

// elements calls read for each element of an array.
func (r *reader) elements(what string, value hujson.Value, read func(hujson.Value)) {
	array, ok := value.Value.(*hujson.Array)
	if !ok {
		r.fail(value, "%s must be a list, in [ ]", what)
		return
	}
	for _, element := range array.Elements {
		read(element)
	}
}

// scalar takes a number or a boolean for its text, as people mean a port or a switch.
func (r *reader) scalar(what string, value hujson.Value) string {
	literal, ok := value.Value.(hujson.Literal)
	if !ok || literal.Kind() == 'n' {
		r.fail(value, "%s must be text, in quotes", what)
		return ""
	}
	return literal.String()
}

func (r *reader) boolean(what string, value hujson.Value) bool {
	text := cmp.Or(strings.ToLower(r.scalar(what, value)), "false")
	if text != "true" && text != "false" {
		r.fail(value, "%s must be true or false", what)
	}
	return text == "true"
}
