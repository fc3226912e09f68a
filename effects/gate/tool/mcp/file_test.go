package mcp

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	netgate "github.com/agenthost/agenthost/effects/gate/net"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func load(t *testing.T, text string) (*File, error) {
	path := filepath.Join(t.TempDir(), "mcp.json")
	must.Do(os.WriteFile(path, []byte(text), 0o600))
	return Load(path, "/work", lookup)
}

const sample = `{
  "theme": "dark",
  "mcpServers": {
    // Other agents' settings are left alone.
    "My Files": {"command": "npx", "args": ["-y", "${workspaceFolder}/é", 8080, "${B}"], "env": {"A": "${env:TOKEN}", "B": "${EMPTY:-b}"},
      "allowWrite": ["out", "~/notes"], "autoApprove": ["x"], "cwd": null},
    "web": {"type": "http", "URL": "https://example.com/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"},},
    "off": {"disabled": true, "url": "${UNSET}"}
  }
}`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	clean := must.Value(load(t, sample))(t)
	must.Equal(t, "servers", len(clean.entries), 2)
	files, web := clean.entries[0], clean.entries[1]
	must.Equal(t, "the local server", [][]string{{files.name}, files.args, files.env, files.allowWrite},
		[][]string{{"My_Files"}, {"-y", "/work/é", "8080", "${B}"}, {"A=" + token, "B=b"}, {"/work/out", "/home/me/notes"}})
	must.Equal(t, "the header", web.headers.Get("Authorization"), "Bearer "+token)
	must.Equal(t, "the variables", clean.Variables, map[string]string{"TOKEN": token})
	lacksToken(t, files.source, web.source)
	for name, text := range map[string]string{
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16":       must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)),
		"VS Code":      strings.Replace(sample, "mcpServers", "servers", 1),
	} {
		must.Equal(t, name, must.Value(load(t, text))(t).entries, clean.entries)
	}
}

func TestASlipIsNamedWithItsLine(t *testing.T) {
	for entry, want := range map[string]string{
		`"command": "a" "args": []`:                                     "is not JSON: line 3",
		`"command": "a", "env": {"T": planted}`:                         "line 3, column 30: invalid value",
		`"command": "a", "arg": []`:                                     `line 3: "arg" is not known`,
		`"command": "a", "args": "-y b"`:                                "line 3: args must be a list",
		`"command": "a", "command": "b"`:                                `line 3: "command" is given twice`,
		`"command": "${UNSET}"`:                                         "line 3: the variable UNSET is not set",
		`"command": "${input:key}"`:                                     "line 3: command: write a variable as",
		`"command": "a", "allowNet": ["https://${TOKEN}@b"]`:            "line 3: allowNet: give HOST",
		`"command": "a", "callTimeout": 30`:                             "line 3: callTimeout must be a time",
		`"command": "a", "headers": {}`:                                 "line 3: headers is for a server with a url",
		`"url": "https://a", "allowNet": []`:                            "line 3: allowNet is for a server with a command",
		`"url": "https://a", "headers": {"A": "${TOKEN}\nB: c"}`:        "line 3: a header's",
		`"url": "a.example/${TOKEN}"`:                                   "line 2: the url of s must start with",
		`"url": "http://a.example", "headers": {"X-Key": "planted-in"}`: "line 2: the token of s would cross the network in the clear",
		`"args": []`: `line 2: the server s needs either`,
	} {
		_, err := load(t, "\uFEFF{\r\n\"mcpServers\": {\"s\": {\r\n"+entry+"\r\n}}}")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("%s: got %v, want %s", entry, err, want)
		}
		lacksToken(t, err.Error())
	}
	_, err := load(t, `{"mcpServers": {"s": {"command": "${UNSET}", "args": ["${UNSET}"]}}}`)
	must.Equal(t, "mentions of one slip", strings.Count(err.Error(), "UNSET"), 1)
	for text, want := range map[string]string{
		"\r\n":                    `line 1: there is no "mcpServers"`,
		`{"s": {"command": "a"}}`: `there is no "mcpServers"`,
		`{"mcpServers": {"a b": {"command": "a"}, "a__b": {"command": "a"}}}`: "two servers' tools would be called a_b__",
		strings.Repeat("[", maxNesting+1):                                     "more than 10000",
		strings.Repeat(" ", maxFileBytes+1):                                   "is over",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %s", text, err, want)
		}
	}
}

func TestCopiedEntriesGetWhatTheyPlainlyAskFor(t *testing.T) {
	dir := t.TempDir()
	for entry, want := range map[string]struct {
		writes   []string
		registry bool
	}{
		`"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem@latest", "DIR", "DIR/missing"]`:       {[]string{dir}, true},
		`"command": "node", "args": ["/a/@modelcontextprotocol/server-filesystem/dist/index.js", "DIR"]`:                 {[]string{dir}, false},
		`"command": "mcp-server-filesystem", "args": ["."], "cwd": "DIR"`:                                                {[]string{dir}, false},
		`"command": "/bin/npx", "args": ["another", "DIR"], "allowNet": ["a.example"]`:                                   {nil, true},
		`"command": "npx", "args": ["@modelcontextprotocol/server-filesystem", "DIR"], "allowWrite": [], "allowNet": []`: {[]string{}, false},
	} {
		e := must.Value(load(t, `{"mcpServers": {"s": {`+strings.ReplaceAll(entry, "DIR", dir)+`}}}`))(t).entries[0]
		must.Equal(t, entry, e.allowWrite, want.writes)
		registry := func(p netgate.Pattern) bool {
			return p.Matches(netgate.Destination{Host: "registry.npmjs.org", Port: 443})
		}
		must.Equal(t, entry, slices.ContainsFunc(e.allowNet, registry), want.registry)
	}
}
