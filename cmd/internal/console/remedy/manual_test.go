package remedy

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the codes in docs/reference/errors.md from the table")

func TestTheManualMatchesTheTable(t *testing.T) {
	const (
		manual = "../../../../docs/reference/errors.md"
		marker = "<!-- The rest is written by `go test ./cmd/internal/console/remedy -update`. -->\n"
	)
	got, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(got), marker)
	want := introduction + marker + markdown(t)
	if *update {
		if err := os.WriteFile(manual, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(got) != want {
		t.Error("docs/reference/errors.md is out of date: run `go test ./cmd/internal/console/remedy -update`")
	}
}

// shorter leaves out what the page's introduction says.
var shorter = strings.NewReplacer(replaceHost, "Replace the host.", checkOwner, "Check the owner's protocol version.")

func markdown(t *testing.T) string {
	var out strings.Builder
	for _, section := range table {
		fmt.Fprintf(&out, "\n## %s\n", section.Title)
		for _, entry := range section.Entries {
			status := entry.Codes[0].Status()
			var codes []string
			for _, code := range entry.Codes {
				codes = append(codes, "`"+string(code)+"`")
				if code.Status() != status {
					t.Errorf("%s has another status than %s, so it needs a row of its own", code, entry.Codes[0])
				}
			}
			fmt.Fprintf(&out, "\n%s (%d)<br>%s %s\n", strings.Join(codes, "<br>"), status, entry.Cause, shorter.Replace(entry.Action))
		}
	}
	return out.String()
}
