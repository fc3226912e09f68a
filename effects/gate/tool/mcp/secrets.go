package mcp

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox"
)

// reference matches ${NAME}, ${env:NAME} and ${NAME:-default}, and as its last group anything else that starts like them.
var reference = regexp.MustCompile(`\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}|(\$\{)`)

// expand fills variables in. What comes from the environment is taken for a secret.
func (f field) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		name, fallback, malformed := parts[1], parts[2], parts[3] != ""
		switch name {
		case "workspaceFolder":
			return f.workspace
		case "userHome":
			name = "HOME"
		}
		value, set := f.lookupEnv(name)
		switch {
		case malformed:
			f.fail(f.value, "%.60s: write a variable as ${NAME} or ${NAME:-default}", f.key)
		case value == "" && fallback != "":
			return strings.TrimPrefix(fallback, ":-")
		case !set && slices.ContainsFunc(f.env, func(own string) bool { return strings.HasPrefix(own, name+"=") }):
			return match // It is for the server to fill in, as mcp-remote does.
		case !set:
			f.fail(f.value, "the variable %s is not set", name)
		default:
			f.Variables[name] = value
		}
		if !isPlain(name, value) {
			f.secrets.add(value)
		}
		return value
	})
}

// isPlain reports whether a variable is a path, or one that tools have too. They get a URL without its password.
func isPlain(name, value string) bool {
	_, err := os.Stat(value)
	return err == nil && filepath.IsAbs(value) || sandbox.Inherited(name) && !strings.Contains(value, "://")
}

// A variable may hold a port or an ordinary word. Removing that would garble a message, or change what a tool takes.
const (
	minSecretBytes        = 6
	minSecretInDefinition = 12
)

// secrets are the spellings of a server's tokens, longest first.
type secrets []string

func (s *secrets) add(secret string) {
	if secret = strings.TrimSpace(secret); len(secret) < minSecretBytes {
		return
	}
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(secret)
	*s = append(*s, secret, quoted, strings.ReplaceAll(quoted, "/", `\/`), url.QueryEscape(secret), url.PathEscape(secret))
	if address, err := url.Parse(secret); err == nil {
		password, _ := address.User.Password()
		s.add(password)
	}
	slices.SortFunc(*s, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	*s = slices.Compact(*s)
}

func (s secrets) redact(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}

// long leaves out those that could be ordinary words.
func (s secrets) long() secrets {
	return slices.DeleteFunc(slices.Clone(s), func(secret string) bool { return len(secret) < minSecretInDefinition })
}

func (s secrets) in(text string) bool { return s.redact(text) != text }
