package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// installMarkers identify a directory that holds one toolchain and nothing
// else: Go, Node.js, a JDK, Maven, Gradle, conda, and the pyenv and rbenv version managers.
var installMarkers = []string{"pkg/tool", "include/node", "lib/jvm.cfg", "bin/m2.conf", "bin/gradle.bat", "conda-meta", "libexec/pyenv", "libexec/rbenv"}

// supportPaths are what programs need from any other directory above a bin.
// The rest of it stays closed: ~/.cargo holds a token, ~/.local a keyring.
var supportPaths = []string{"lib", "lib64", "libexec", "include", "pyvenv.cfg", "installs"}

// stores are where installers keep interpreters and browsers in a person's home.
// A project's environment links to them, and since tools can rewrite those links,
// it is these places that are granted. A variable tells the installer where it is.
var stores = []struct{ path, variable string }{
	{path: ".local/share/uv/python"}, {path: ".local/share/pdm/python"}, {path: ".rye/py"}, {path: ".pyenv/versions"},
	{path: ".cache/pypoetry/virtualenvs"}, {path: ".virtualenvs"}, {path: ".local/share/virtualenvs"}, {path: ".conda/envs"},
	{path: ".local/share/mise/installs"}, {path: ".asdf/installs"}, {path: ".sdkman/candidates"}, {path: ".nvm/versions"}, {path: ".jdks"},
	{".cache/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH"}, {".cache/puppeteer", "PUPPETEER_CACHE_DIR"},
}

// findStores returns the stores that exist, and adds their variables to env.
func findStores(home string, env environment) (paths []string) {
	for _, store := range stores {
		if path := filepath.Join(home, store.path); exists(path) {
			paths = append(paths, path)
			if store.variable != "" {
				env[store.variable] = cmp.Or(env[store.variable], path)
			}
		}
	}
	return paths
}

// toolchains is what the programs on PATH need in order to run.
type toolchains struct {
	policy policy
	env    environment
	paths  []string
	seen   map[string]bool
}

// findToolchains returns the paths that env leads to, and completes it.
func (p policy) findToolchains(env environment) []string {
	t := &toolchains{policy: p, env: env, seen: map[string]bool{}}
	for _, name := range pathVariables {
		t.paths = append(t.paths, absolutePaths(env[name])...)
	}
	search := absolutePaths(cmp.Or(env["PATH"], "/usr/local/bin:/usr/bin:/bin"))
	env["PATH"] = strings.Join(search, ":")
	for _, entry := range search {
		dir, err := p.resolve(entry)
		// The distribution's own are readable already, and too many to go through.
		if err != nil || dir == "/usr/bin" || dir == "/usr/sbin" || p.isWritable(dir) {
			continue
		}
		t.paths = append(t.paths, dir)
		t.addRoot(dir)
		t.addLinked(dir)
	}
	return t.paths
}

// absolutePaths splits a list. A relative entry would name a different directory for every command.
func absolutePaths(list string) []string {
	return slices.DeleteFunc(filepath.SplitList(list), func(path string) bool { return !filepath.IsAbs(path) })
}

// addLinked covers programs that are installed elsewhere and linked into dir.
func (t *toolchains) addLinked(dir string) {
	entries, _ := os.ReadDir(dir) // PATH often names directories that are absent.
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 {
			continue
		}
		program, err := t.policy.resolve(filepath.Join(dir, entry.Name()))
		if err != nil || filepath.Dir(program) == dir || files.Within(program, "/usr") {
			continue
		}
		if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			t.paths = append(t.paths, program)
			t.addRoot(filepath.Dir(program))
		}
	}
}

// addRoot covers the installation that a directory of programs belongs to.
func (t *toolchains) addRoot(dir string) {
	root := filepath.Dir(dir)
	if !slices.Contains([]string{"bin", "sbin", "shims"}, filepath.Base(dir)) ||
		t.seen[root] || files.Within(root, "/usr") || isZone(t.policy.shared, root) {
		return
	}
	t.seen[root] = true
	has := func(name string) bool { return exists(filepath.Join(root, name)) }
	if filepath.Base(root) != ".local" && slices.ContainsFunc(installMarkers, has) {
		t.paths = append(t.paths, root)
		return
	}
	for _, name := range supportPaths {
		if has(name) {
			t.paths = append(t.paths, filepath.Join(root, name))
		}
	}
	// Rust's programs are proxies that look for their toolchains under HOME.
	if has("bin/rustup") && has("../.rustup") {
		rustup := filepath.Join(root, "../.rustup")
		t.paths = append(t.paths, rustup)
		t.env["RUSTUP_HOME"] = cmp.Or(t.env["RUSTUP_HOME"], rustup)
	}
}
