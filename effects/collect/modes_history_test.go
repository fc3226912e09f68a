package collect_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// sealAgain forgets an earlier capture, and returns a new one's receipt and document.
func (p *pod) sealAgain(s podSeed) string {
	p.Helper()
	p.must(os.RemoveAll(filepath.Join(p.state, "buildtest")))
	return p.succeeded(p.step(s, "capture")) + p.succeeded(p.step(s, "export"))
}

// wrapGit has the collector run a line of shell before each Git command.
func (p *pod) wrapGit(line string) {
	git, err := exec.LookPath("git")
	p.must(err)
	dir := p.TempDir()
	p.must(os.WriteFile(filepath.Join(dir, "git"), fmt.Appendf(nil, "#!/bin/sh\n%s\nexec '%s' \"$@\"\n", line, git), 0o755))
	p.env = []string{"PATH=" + dir + ":" + os.Getenv("PATH")}
}

// spyOnGit returns a function that says how Git was run since it was last called.
func (p *pod) spyOnGit() func() string {
	log := filepath.Join(p.TempDir(), "log")
	p.wrapGit(fmt.Sprintf(`echo "$*" >>'%s'`, log))
	return func() string {
		commands, err := os.ReadFile(log)
		p.must(err)
		p.must(os.Remove(log))
		return string(commands)
	}
}

// testSpoiltIndex wants the same document, whatever a build does to its .git.
func (p *pod) testSpoiltIndex() {
	s := p.newSeed(map[string]string{"src/main.c": "old\n", "run.sh": "true\n"}, map[string]string{"src/main.c": "new\n"})
	p.succeeded(p.step(s, "prepare"))
	p.write(p.inRepo("bin/app"), "app")
	gitCommands := p.spyOnGit()
	want := p.sealAgain(s)
	if strings.Contains(gitCommands(), "unbundle") {
		p.Error("capture unpacked the bundle, though prepare had left its index")
	}

	found, err := filepath.Glob(p.inRepo(".git/objects/pack/*.idx"))
	if len(found) != 1 {
		p.Fatalf("prepare left the indexes %v (%v)", found, err)
	}
	index, moved := found[0], p.path("moved")
	p.must(os.Rename(index, moved))
	for name, spoil := range map[string]func(){
		"none":      func() {},
		"junk":      func() { p.write(index, strings.Repeat("\xff", 1100)) },
		"sparse":    func() { p.sparse(index, 1<<40) },
		"link":      func() { p.must(os.Symlink(moved, index)) },
		"fifo":      func() { p.must(unix.Mkfifo(index, 0o600)) },
		"directory": func() { p.must(os.Mkdir(index, 0o700)) },
	} {
		spoil()
		p.equal("the capture with this index: "+name, p.sealAgain(s), want)
		if !strings.Contains(gitCommands(), "unbundle") {
			p.Errorf("capture used this index: %s", name)
		}
		p.must(os.RemoveAll(index))
	}
}

// testSeedOrder wants the files sealed in order, however the seed lists them.
func (p *pod) testSeedOrder() {
	files := map[string]string{"a": "1", "b/c": "22", "bin/app": "stale", "d": "", "e": "4444"}
	s := p.newSeed(files, nil)
	p.succeeded(p.step(s, "prepare"))
	p.write(p.inRepo("bin/app"), "app")
	document := func() string {
		_, exported, _ := strings.Cut(p.sealAgain(s), "AWSEAL02")
		return exported
	}
	want := document()
	files["bin/app"] = "app"
	if _, pack := s.describe("", files, slices.Sort); !strings.HasSuffix(want, pack) {
		p.Errorf("the document is %q, and its package should be %q", want, pack)
	}
	files["bin/app"] = "stale"
	s.manifest, s.pack = s.describe(s.tree, files, func(names []string) { slices.Sort(names); slices.Reverse(names) })
	p.equal("the document of a seed in reverse", document(), want)
}

// testFormat1 exports a capture that was stored as one file.
func (p *pod) testFormat1() {
	p.must(os.CopyFS(p.state, os.DirFS("testdata/format1/state")))
	request, err := os.ReadFile("testdata/format1/request.json")
	p.must(err)
	document, err := os.ReadFile(filepath.Join(p.state, sealedDir, "document"))
	p.must(err)
	p.equal("export", p.succeeded(p.run("", workspaceMode, requestArg(string(request)), "export")), podBanner+string(document))
}
