package openapi

import (
	"bytes"
	"flag"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the OpenAPI files from package wire")

func TestCommittedFilesMatchTheWireTypes(t *testing.T) {
	var applied []string
	for file, a := range map[string]api{"host.yaml": host, "owners.yaml": owners} {
		document, rules := a.render()
		applied = append(applied, rules...)
		want := encode(document)
		if *update {
			if err := os.WriteFile(file, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(file); !bytes.Equal(got, want) {
			t.Errorf("%s is missing or out of date: run `go test ./spec/openapi -update`", file)
		}
	}
	for member := range memberRules {
		if !slices.Contains(applied, member) {
			t.Errorf("there is a rule for %s, but no such member", member)
		}
	}
}

func TestEveryRouteIsDescribed(t *testing.T) {
	routes := wireSource().values(func(c *types.Const) bool {
		return strings.HasPrefix(c.Name(), "Path") || strings.HasPrefix(c.Name(), "Pattern")
	})
	if len(routes) == 0 {
		t.Fatal("package wire names no route")
	}
	described := slices.Concat(host.operations, owners.operations)
	for _, route := range routes {
		if !slices.ContainsFunc(described, func(o operation) bool { return o.path == route }) {
			t.Errorf("%s is in neither file", route)
		}
	}
}
