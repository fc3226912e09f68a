package collect_test

import (
	"compress/zlib"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// BenchmarkCollect runs each collector at its bounds, as a process.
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
	})
	source, noise := goSource(b, 64<<20), make([]byte, 64<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, shape := range []struct {
		name         string
		content      []byte
		files, bytes int
	}{
		{"source", source, 1_000, 4 << 10}, {"source", source, 10_000, 6_700}, {"source", source, 32, 2 << 20},
		// Noise does not compress, so the seed is twice the size of the files.
		{"noise", noise, 10_000, 6_700},
	} {
		b.Run(fmt.Sprintf("v2/%s/%dx%d", shape.name, shape.files, shape.bytes), func(b *testing.B) {
			newPod(b, binary).measureCapture(slices.Collect(slices.Chunk(shape.content, shape.bytes))[:shape.files-1])
		})
	}
}

// measureCapture seals a repository in which an agent has edited up to ten files,
// and a build has added one.
func (p *pod) measureCapture(contents [][]byte) {
	committed, edited := map[string]string{}, map[string]string{}
	for i, content := range contents {
		name := fmt.Sprintf("%d/%d", i/100, i)
		committed[name] = string(content)
		if i%1000 == 0 && len(content) < 1<<20 {
			edited[name] = "// Edited.\n" + string(content)
		}
	}
	p.bundleCompression = zlib.DefaultCompression
	s := p.newSeed(committed, edited)
	seed, preparing, request := s.bytes(), p.workspaceRequest(s, true), p.workspaceRequest(s, false)
	results := filepath.Join(p.state, "buildtest")
	prepare := func(p *pod) {
		p.remove(results, p.inRepo(".."))
		p.succeeded(p.run(seed, workspaceMode, preparing, "prepare"))
	}
	capture := func(p *pod) {
		p.remove(results)
		p.succeeded(p.run(seed, workspaceMode, request, "capture"))
	}
	prepare(p)
	p.write(p.inRepo("bin/app"), "app")
	unix.Sync() // so that writing the files back does not compete
	p.measure("capture", capture)
	p.succeeded(p.run(seed, workspaceMode, request, "capture"))
	p.measure("export", func(p *pod) {
		r := p.command(nil, workspaceMode, request, "export")
		r.Stdout = io.Discard
		p.must(r.Run())
	})
	p.measure("prepare", prepare)
}

// remove is not timed.
func (p *pod) remove(dirs ...string) {
	b := p.TB.(*testing.B)
	b.StopTimer()
	defer b.StartTimer()
	for _, dir := range dirs {
		p.must(os.RemoveAll(dir))
	}
}

func childrensCPU() time.Duration {
	var used unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &used) // It fails only on a bad argument.
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// goSource returns the first size bytes of the Go toolchain's own source files.
func goSource(b *testing.B, size int) []byte {
	root, err := exec.CommandContext(b.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	var text []byte
	sources := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	err = fs.WalkDir(sources, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(name, ".go") || len(text) >= size {
			return err
		}
		content, err := fs.ReadFile(sources, name)
		text = append(text, content...)
		return err
	})
	if err != nil || len(text) < size {
		b.Fatalf("read %d of %d bytes: %v", len(text), size, err)
	}
	return text[:size]
}

func (p *pod) measure(name string, work func(*pod)) {
	p.TB.(*testing.B).Run(name, func(b *testing.B) {
		timed := *p
		timed.TB = b
		began := childrensCPU()
		for b.Loop() {
			work(&timed)
		}
		b.ReportMetric((childrensCPU()-began).Seconds()/float64(b.N), "cpu-s/op")
	})
}
