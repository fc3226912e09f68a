package mcp

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	netgate "github.com/agenthost/agenthost/effects/gate/net"
)

// Other agents have no sandbox, so their files grant nothing. This file reads
// what the commonest entries plainly ask for.

var (
	npm  = []string{"registry.npmjs.org:443"}
	pypi = []string{"pypi.org:443", "files.pythonhosted.org:443"}
	// registries are where launchers fetch a server from.
	registries = map[string][]string{"npx": npm, "pnpx": npm, "bunx": npm, "uvx": pypi, "pipx": pypi}

	// fileServer matches the reference server whose arguments are the folders that it is to read and write.
	fileServer = regexp.MustCompile(`@modelcontextprotocol/server-filesystem($|[@/])|(^|/)mcp-server-filesystem$`)
)

// grantWhatIsMeant opens a launcher's registry, unless allowNet is empty, and the file server's folders, unless allowWrite is given.
func (r *reader) grantWhatIsMeant(e *entry) {
	if e.allowNet == nil || len(e.allowNet) > 0 {
		for _, host := range registries[filepath.Base(e.command)] {
			pattern, _ := netgate.ParsePattern(host) // Each is well formed.
			e.allowNet = append(e.allowNet, pattern)
		}
	}
	last := slices.IndexFunc(append([]string{e.command}, e.args...), fileServer.MatchString)
	if last < 0 {
		return
	}
	implied := e.allowWrite == nil
	for i, word := range e.args[last:] {
		path := pathFrom(cmp.Or(e.cwd, r.workspace), word, r.home())
		if info, err := os.Stat(path); err == nil && info.IsDir() && word != "" {
			if e.args[last+i] = path; implied {
				e.allowWrite = append(e.allowWrite, path)
			}
		}
	}
}
