package gitdir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// setting is one line of the person's configuration.
type setting struct {
	local            bool
	file, key, value string
}

func (s setting) path() string {
	if rest, ok := strings.CutPrefix(s.value, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return s.value
}

// settings asks git what holds for the person in a checkout, or outside any. It
// returns nothing if git cannot tell, since the person's git would not run either.
func (p program) settings(c checkout) (all []setting) {
	env := append(os.Environ(), "GIT_DIR="+cmp.Or(c.dir, os.DevNull))
	out, _ := p.run(env, "", "config", "--list", "--show-scope", "--show-origin", "-z")
	for fields := strings.Split(out, "\x00"); len(fields) >= 3; fields = fields[3:] {
		s := setting{local: fields[0] == "local" || fields[0] == "worktree", file: "/" + strings.TrimPrefix(fields[1], "file:")}
		s.key, s.value, _ = strings.Cut(fields[2], "\n")
		all = append(all, s)
	}
	return all
}

// sharedKey matches the person's global settings that tools get too.
var sharedKey = regexp.MustCompile(`^((user|author|committer)\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol)|` +
	`pull\.(rebase|ff)|merge\.conflictstyle|filter\.lfs\.(clean|smudge|process|required))$`)

// signingKey matches the settings for signing, which name a key and hold none.
var signingKey = regexp.MustCompile(`^(user\.signingkey|(commit|tag)\.gpgsign|gpg\..+)$`)

// defaultSettings let tools commit where the person has no name, and in a
// volume that another user ID owns.
const defaultSettings = `[user]
	name = AgentHost
	email = agent@agenthost.invalid
[safe]
	directory = *
[include]
	path = /etc/gitconfig
`

// patternFiles are the person's files that tools get a copy of, by key and default name.
var patternFiles = map[string]string{"core.excludesfile": "ignore", "core.attributesfile": "attributes"}

func (g *Guard) settingsDir() string { return filepath.Join(g.dir, "settings") }

// environment points the tools' git at the shared settings, and overrides what
// cannot work in the sandbox or would be undone after the turn.
func (g *Guard) environment() []string {
	overrides := map[string]string{
		"core.fsmonitor": "false", "core.splitindex": "false", "index.sparse": "false",
		"commit.gpgsign": "false", "tag.gpgsign": "false",
		"gc.auto": "0", "maintenance.auto": "false", "init.defaultrefformat": "files",
	}
	for key, name := range patternFiles {
		overrides[key] = filepath.Join(g.settingsDir(), name)
	}
	env := []string{"GIT_CONFIG_SYSTEM=" + filepath.Join(g.settingsDir(), "config"), fmt.Sprint("GIT_CONFIG_COUNT=", len(overrides))}
	for i, key := range keysOf(overrides) {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, overrides[key]))
	}
	return env
}

// shareSettings writes the files that environment names.
func (g *Guard) shareSettings(settings []setting) error {
	config := []byte(defaultSettings)
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, s := range slices.Concat(identityFromEnv("EMAIL"), settings, identityFromEnv("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL")) {
		if !s.local && sharedKey.MatchString(s.key) {
			dot := strings.LastIndexByte(s.key, '.')
			config = fmt.Appendf(config, "[%s]\n\t%s = \"%s\"\n", s.key[:dot], s.key[dot+1:], quote.Replace(s.value))
		}
	}
	err := errors.Join(os.MkdirAll(g.settingsDir(), 0o700), os.WriteFile(filepath.Join(g.settingsDir(), "config"), config, 0o600))
	for key, name := range patternFiles {
		path := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config"), "git", name)
		for _, s := range settings {
			if s.key == key {
				path = absolute(g.Workspace, s.path())
			}
		}
		var patterns []byte
		// A tool could make a path in the workspace lead to any file of the person's.
		if target := resolve("/", path); !leadsThrough(path, g.writable()...) || files.Within(target, g.Workspace) {
			if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() && info.Size() <= maxFileBytes {
				patterns, _ = os.ReadFile(target) // Git, too, goes on without it.
			}
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(g.settingsDir(), name), patterns, 0o600))
	}
	return err
}

func identityFromEnv(names ...string) (identity []setting) {
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			identity = append(identity, setting{key: "user." + strings.ToLower(strings.TrimPrefix(name, "GIT_AUTHOR_")), value: value})
		}
	}
	return identity
}
