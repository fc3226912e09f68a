package collect_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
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

// testSeedOrder wants the files sealed in order, however the seed lists them.
func (p *pod) testSeedOrder() {
	files := map[string]string{"a": "1", "b/c": "22", "bin/app": "stale", "d": "", "e": "4444"}
	s := p.newSeed(files, nil)
	p.succeeded(p.step(s, "prepare"))
	p.write(p.inRepo("bin/app"), "app")
	document := func() string {
		_, exported, _ := strings.Cut(p.sealAgain(s), "AWSCAPT2")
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

// testNextPod prepares for a run's second command, whose pod has the workspace but not the first one's state.
func (p *pod) testNextPod() {
	s := p.smallSeed()
	prepare := func(s podSeed) *modeRun {
		p.must(os.RemoveAll(filepath.Join(p.state, "buildtest")))
		return p.step(s, "prepare")
	}
	first := p.succeeded(prepare(s))
	p.write(p.inRepo("bin/app"), "app")
	p.equal("the second pod's receipt", p.succeeded(prepare(s)), first)
	p.succeeded(p.step(s, "capture")) // It needs the output, which the first command built.

	p.refused(prepare(p.newSeed(map[string]string{"other": "seed"}, nil)), 4, "collector_workspace_invalid", "not prepared from this seed")
	p.must(os.RemoveAll(p.inRepo(".git")))
	p.refused(prepare(s), 4, "collector_workspace_invalid", ".git")
}

// The files in testdata/format2 were written by the first release, which stored a document in pieces.
func (p *pod) released(name string) string {
	data, err := os.ReadFile("testdata/format2/" + name)
	p.must(err)
	return string(data)
}

func (p *pod) testStoredResult() {
	export := func(p *pod) *modeRun {
		return p.run("", workspaceMode, requestArg(p.released("request.json")), "export")
	}
	p.must(os.CopyFS(p.state, os.DirFS("testdata/format2/state")))
	p.equal("export", p.succeeded(export(p)), podBanner+p.released("exported"))
	for _, name := range []string{"document", "package", "outputs"} {
		p.fresh(name, func(p *pod) {
			p.must(os.CopyFS(p.state, os.DirFS("testdata/format2/state")))
			p.write(filepath.Join(p.state, sealedDir, name), strings.Repeat("damaged", 100))
			p.refused(export(p), 4, "collector_read_failed", "does not match its receipt")
		})
	}
}

// testSameDocument wants the first release's document under today's magic, also after a build that removed .git.
func (p *pod) testSameDocument() {
	request, seed := strings.Replace(p.released("request.json"), "/tmp/workspace", p.workspace, 1), p.released("seed")
	p.succeeded(p.run(seed, workspaceMode, requestArg(strings.Replace(request, `"preparingWorkspace":false`, `"preparingWorkspace":true`, 1))))
	p.write(p.inRepo("bin/app"), "app")
	p.must(os.RemoveAll(p.inRepo(".git")))
	p.succeeded(p.run(seed, workspaceMode, requestArg(request), "capture"))
	want := podBanner + strings.Replace(p.released("exported"), "AWSEAL02", "AWSCAPT2", 1)
	p.equal("export", p.succeeded(p.run("", workspaceMode, requestArg(request), "export")), want)

	stdin, open, err := os.Pipe()
	p.must(err)
	defer open.Close()
	waiting, began := p.command(stdin, workspaceMode, requestArg(request), "export"), time.Now()
	p.must(waiting.Run())
	p.equal("export with stdin open", p.succeeded(waiting), want)
	if time.Since(began) < time.Second {
		p.Error("export did not wait for its reader to take the banner")
	}
}
