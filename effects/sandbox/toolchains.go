package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// installMarkers identify a directory that holds one toolchain and nothing
// else: Go, Node.js, a JDK, conda, and the pyenv and rbenv version managers.
var installMarkers = []string{"pkg/tool", "include/node", "lib/jvm.cfg", "conda-meta", "libexec/pyenv", "libexec/rbenv"}

// supportPaths are what programs need from any other directory above a bin.
// The rest of it stays closed: ~/.cargo holds a token, ~/.local a keyring.
var supportPaths = []string{"lib", "lib64", "libexec", "include", "pyvenv.cfg", "installs"}

// toolchains is what the programs on PATH need in order to run.
type toolchains struct {
	policy     policy
	paths, env []string
	seen       map[string]bool
}

func (p policy) findToolchains(search []string) *toolchains {
	t := &toolchains{policy: p, seen: map[string]bool{}}
	for _, entry := range search {
		dir, err := p.resolve(entry)
		// The distribution's own are readable already, and too many to go through.
		if err != nil || dir == "/usr/bin" || dir == "/usr/sbin" || files.Within(dir, p.workspace) {
			continue
		}
		t.paths = append(t.paths, dir)
		t.addRoot(dir)
		t.addLinked(dir)
	}
	return t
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
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(root, name))
		return err == nil
	}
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
		t.env = append(t.env, "RUSTUP_HOME="+rustup)
	}
}
