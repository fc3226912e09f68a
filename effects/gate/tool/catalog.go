// Package tool knows the tools that an agent may call: what action each one is,
// what a person would judge of a call, and which paths it may touch. It refuses
// what no owner could allow. Everything else still needs the owners' admission.
package tool

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// spec is what the host knows about a tool.
type spec struct {
	action wire.CallAction
	// describe returns what a person would judge, and the paths that are touched.
	describe func(arguments) (subject string, paths []string)
}

// catalog is the whole list. Sub-agents, SQL and workflows are left off.
var catalog = map[string]spec{
	"view":        {wire.CallRead, func(a arguments) (string, []string) { return a.Path, []string{a.Path} }},
	"grep":        {wire.CallRead, describeSearch},
	"rg":          {wire.CallRead, describeSearch},
	"glob":        {wire.CallRead, describeGlob},
	"create":      {wire.CallWrite, func(a arguments) (string, []string) { return diff(a.Path, "", a.FileText), []string{a.Path} }},
	"edit":        {wire.CallWrite, func(a arguments) (string, []string) { return diff(a.Path, a.Old, a.New), []string{a.Path} }},
	"apply_patch": {wire.CallWrite, describePatch},
	"bash":        {wire.CallShell, func(a arguments) (string, []string) { return a.Command, nil }},
	"read_bash":   {wire.CallShellRead, describeShell},
	"stop_bash":   {wire.CallShellStop, describeShell},
	"skill":       {wire.CallSkill, func(a arguments) (string, []string) { return a.Skill, nil }},
}

// Names lists the tools that the model is offered.
func Names() []string { return slices.Sorted(maps.Keys(catalog)) }

// arguments is the union of the tools' arguments that the host looks at.
type arguments struct {
	Path     string   `json:"path"`
	Paths    pathList `json:"paths"`
	Pattern  string   `json:"pattern"`
	FileText string   `json:"file_text"`
	Old      string   `json:"old_str"`
	New      string   `json:"new_str"`
	Command  string   `json:"command"`
	ShellID  string   `json:"shellId"`
	Skill    string   `json:"skill"`
	// A patch is a bare string, or one of these where the wire format has no such calls.
	Input string `json:"input"`
	Patch string `json:"patch"`

	Detach        bool `json:"detach"`
	SandboxBypass bool `json:"requestSandboxBypass"`
}

// pathList is one path or several.
type pathList []string

func (l *pathList) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*l = pathList{""}
		return json.Unmarshal(data, &(*l)[0])
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// Invocation is a tool call as the runtime reports it.
type Invocation struct {
	ID, Tool string
	// Arguments is the model's JSON, decoded.
	Arguments any
	// MCP is set if an MCP server offers the tool.
	MCP bool
}

// Call is an Invocation that the catalog knows.
type Call struct{ native.ToolCall }

// Inspect refuses a call that no owner could allow, whatever its paths. Even then it returns what it could read of it.
func (i Invocation) Inspect() (call Call, _ error) {
	known, ok := catalog[i.Tool]
	if i.MCP {
		known, ok = spec{action: wire.CallMCP}, true
	}
	input, err := json.Marshal(i.Arguments, json.Deterministic(true))
	call.ID, call.Tool, call.Action, call.InputHash = i.ID, i.Tool, known.action, wire.HashBytes(input)
	if len(input) > wire.MaxCallInputBytes {
		return call, wire.Errorf(wire.CodeRequestInvalid, "the arguments of a call may have at most %d MiB; do it in several", wire.MaxCallInputBytes>>20)
	}
	if err == nil {
		call.Input = input
	}
	if !ok {
		return call, wire.Errorf(wire.CodeToolNotRegistered, "there is no tool %.*q", wire.MaxIdentifierLength, i.Tool)
	}
	if i.ID == "" || len(i.ID) > wire.MaxIdentifierLength || strings.ContainsFunc(i.ID, unicode.IsControl) {
		return call, wire.Errorf(wire.CodeNativeToolCallIdentityInvalid,
			"a call ID must have 1 to %d bytes and no control character", wire.MaxIdentifierLength)
	}
	if i.MCP && err == nil {
		call.Subject = string(input)
		return call, i.checkMCP()
	}
	var args arguments
	if patch, bare := i.Arguments.(string); bare && i.Tool == "apply_patch" {
		args.Input = patch
	} else if err == nil {
		err = json.Unmarshal(input, &args)
	}
	if err != nil {
		return call, wire.Errorf(wire.CodeRequestInvalid, "the arguments of %s: %w", i.Tool, err)
	}
	call.Subject, call.Paths = known.describe(args)
	if args.SandboxBypass {
		return call, wire.Errorf(wire.CodeNativeToolCallIdentityInvalid, "nothing may leave the sandbox")
	}
	if args.Detach {
		// The runtime would start a turn of its own when the shell is killed.
		return call, wire.Errorf(wire.CodePermissionNotRegistered, `no process outlives the turn: use mode "async" without detach`)
	}
	return call, nil
}

func describeShell(a arguments) (string, []string) { return "shell " + a.ShellID, nil }

func describeSearch(a arguments) (string, []string) {
	paths := a.Paths
	if a.Path != "" {
		paths = append(paths, a.Path)
	}
	if len(paths) == 0 {
		paths = pathList{"."}
	}
	return a.Pattern + " in " + strings.Join(paths, ", "), paths
}

// describeGlob treats the pattern as a path too, since it can start anywhere.
func describeGlob(a arguments) (string, []string) {
	subject, paths := describeSearch(a)
	return subject, append(paths, a.Pattern)
}

var patchHeaders = []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"}

func describePatch(a arguments) (string, []string) {
	patch := strings.TrimSpace(a.Input + "\n" + a.Patch)
	var paths []string
	for line := range strings.Lines(patch) {
		for _, header := range patchHeaders {
			if path, ok := strings.CutPrefix(strings.TrimSpace(line), header); ok {
				paths = append(paths, strings.TrimSpace(path))
			}
		}
	}
	return patch, paths
}

func diff(path, removed, added string) string {
	var out strings.Builder
	out.WriteString(path)
	mark := func(sign, text string) {
		for line := range strings.Lines(text) {
			out.WriteString("\n" + sign)
			out.WriteString(strings.TrimSuffix(line, "\n"))
		}
	}
	mark("-", removed)
	mark("+", added)
	return out.String()
}
