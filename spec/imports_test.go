package spec_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/agenthost/agenthost/"

// layers is the top level, from the top down.
var layers = []string{"cmd", "transport", "effects", "states", "fsm", "spec"}

type goPackage struct {
	path          string
	imports, deps []string
}

// packages lists the module's packages, with its own import paths made relative.
func packages(t *testing.T) []goPackage {
	t.Helper()
	list := exec.Command("go", "list", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`, module+"...")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	var all []goPackage
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		fields := strings.Split(line, "|")
		all = append(all, goPackage{fields[0], strings.Fields(fields[1]), strings.Fields(fields[2])})
	}
	return all
}

func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return under(path, layer) })
}

func TestImportsRunDownward(t *testing.T) {
	for _, p := range packages(t) {
		if layerOf(p.path) < 0 {
			t.Errorf("%s is in none of the layers %v", p.path, layers)
		}
		for _, imported := range p.imports {
			if layer := layerOf(imported); layer >= 0 && layer < layerOf(p.path) {
				t.Errorf("%s imports %s, which is above it", p.path, imported)
			}
		}
	}
}

func TestForbiddenImports(t *testing.T) {
	const sdk, strict = "github.com/github/copilot-sdk", "cmd/internal/owners/ownerstest/strict"
	is := func(paths ...string) func(string) bool {
		return func(path string) bool { return slices.Contains(paths, path) }
	}
	except := func(paths ...string) func(string) bool {
		return func(path string) bool { return !slices.Contains(paths, path) }
	}
	rules := []struct {
		applies    func(path string) bool
		forbidden  []string
		transitive bool
		reason     string
	}{
		{is("cmd/agenthost"), []string{"cmd/internal", "effects/gate/model/scripted", "effects/copilot/install", "modernc.org"}, true, "the image's binary holds no owner, scripted model, installer or database"},
		{is("cmd/agenthost"), []string{"google.golang.org/grpc"}, true, "every start of the host, and of its supervisor, would pay for it"},
		{func(path string) bool {
			return !under(path, "cmd/agentfleet", "cmd/internal/fleet/server", "cmd/internal/orchestrate/kubernetes")
		}, []string{"k8s.io"}, false, "Kubernetes stays behind its launcher"},
		{is("cmd/agenthost", "cmd/agentctl"), []string{"k8s.io"}, true, "only the fleet's server speaks to Kubernetes"},
		{is("cmd/agentfleet"), []string{"k8s.io/client-go/kubernetes", "k8s.io/client-go/informers"}, true, "these link every API group"},
		{is("cmd/agenthost", "cmd/agentctl"), []string{"github.com/jackc"}, true, "only the fleet's server speaks to PostgreSQL"},
		{is("effects/collect"), []string{sdk, "effects/copilot"}, true, "a collector must not be able to start an agent"},
		{is("effects/copilot"), []string{"effects/gate/model", "effects/port/gated"}, true, "the runtime's adapter never sees the key"},
		{func(path string) bool { return under(path, "cmd/internal/owners") }, []string{"transport", "effects", "states", "fsm"}, true, "owners that shared code with the host could not catch its mistakes"},
		{is("cmd/internal/owners", "cmd/internal/owners/httpapi"), []string{"cmd/internal/owners/ownerstest", "modernc.org"}, true, "the rules and their handlers know no drill, and no one database"},
		{is(strict), []string{"spec", "cmd"}, true, "owners that shared a type or a hash with the host would share its mistakes"},
		{except(strict), []string{strict}, false, "the strict owners are for tests"},
		{except("effects/copilot", "cmd/bench"), []string{sdk}, false, "the SDK stays behind one package; the benchmark runs it bare, to compare"},
		{except("effects/gate/tool/mcp", "effects/gate/tool/mcp/mcptest", "cmd/bench"), []string{"github.com/modelcontextprotocol"}, false, "one package holds the servers' tokens; the other two are servers"},
		{except("cmd/internal/draw"), []string{"fsm/diagram", "github.com/goccy/go-graphviz"}, true, "diagrams are drawn ahead of time"},
		{except("fsm"), []string{"github.com/looplab/fsm"}, false, "looplab has traps that only package fsm handles"},
		{except("cmd/internal/e2e/harness", "cmd/internal/owners/store/storetest"), []string{"spec/testing", "cmd/internal/e2e", "effects/gate/tool/mcp/mcptest"}, false, "these are for tests"},
		{is("states"), []string{"os", "io", "net", "time", "sync", "context", "math/rand", "crypto/rand", "log"}, false, "the core is pure, so that it can be explored"},
	}
	all := packages(t)
	for _, rule := range rules {
		if !slices.ContainsFunc(all, func(p goPackage) bool { return rule.applies(p.path) }) {
			t.Errorf("no package is subject to the rule that %s", rule.reason)
		}
		for _, p := range all {
			reached := p.imports
			if rule.transitive {
				reached = p.deps
			}
			for _, path := range reached {
				if rule.applies(p.path) && under(path, rule.forbidden...) {
					t.Errorf("%s reaches %s: %s", p.path, path, rule.reason)
				}
			}
		}
	}
}
