package collect_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// BenchmarkCollect runs each collector at its bounds, as a process, beside
// sha256sum over the same cached files.
func BenchmarkCollect(b *testing.B) {
	binary := buildForModes(b)
	b.Run("v1/32x2MiB", func(b *testing.B) {
		p := newPod(b, binary)
		var outputs []string
		for i := range 32 {
			name := fmt.Sprint(i)
			p.write(p.path(name), strings.Repeat("x", 2<<20))
			outputs = append(outputs, outputJSON(name, name, true, 2<<20))
		}
		p.measure("collect", func(p *pod) { p.succeeded(p.collect(p.outputRequest(64<<20, outputs...))) })
		p.measure("sha256sum", (*pod).sha256sum)
	})
	for _, count := range []int{1_000, 10_000} {
		b.Run(fmt.Sprintf("v2/%dx4KiB", count), func(b *testing.B) {
			p := newPod(b, binary)
			files := map[string]string{}
			for i := range count - 1 {
				files[fmt.Sprintf("%d/%d", i/100, i)] = strings.Repeat(sha256Hex(fmt.Sprint(i)), 64)
			}
			s := p.newSeed(files, nil)
			p.succeeded(p.step(s, "prepare"))
			p.write(p.inRepo("bin/app"), "app")
			seed, request := s.bytes(), p.workspaceRequest(s, false)
			p.measure("capture", func(p *pod) {
				p.must(os.RemoveAll(filepath.Join(p.state, "buildtest")))
				p.succeeded(p.run(seed, workspaceMode, request, "capture"))
			})
			p.measure("sha256sum", (*pod).sha256sum)
		})
	}
}

func (p *pod) measure(name string, work func(*pod)) {
	p.TB.(*testing.B).Run(name, func(b *testing.B) {
		timed := *p
		timed.TB = b
		for b.Loop() {
			work(&timed)
		}
	})
}

func (p *pod) sha256sum() {
	p.must(exec.CommandContext(p.Context(), "find", p.workspace, "-name", ".git", "-prune", "-o", "-type", "f", "-exec", "sha256sum", "{}", "+").Run())
}
