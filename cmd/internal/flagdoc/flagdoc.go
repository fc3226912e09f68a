// Package flagdoc is for the tests that keep docs/reference/commands.md the same as each program's --help.
package flagdoc

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

// page is relative to a program's folder, where its tests run.
const page = "../../docs/reference/commands.md"

var update = flag.Bool("update", false, "rewrite this program's part of docs/reference/commands.md")

// Check compares a program's part of the page with its grammar, or rewrites it with -update.
// It leaves out the groups of flags that another program's part has.
func Check(t *testing.T, program *kong.Application, groupsElsewhere ...string) {
	t.Helper()
	command := "go test ./cmd/" + program.Name + " -run " + t.Name() + " -update"
	begin, end := "<!-- "+command+" -->\n", "<!-- end -->\n"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(text), begin)
	got, after, found := strings.Cut(rest, end)
	switch want := markdown(program, groupsElsewhere); {
	case !found:
		t.Fatalf("%s has no part between %q and %q", page, begin, end)
	case *update:
		if err := os.WriteFile(page, []byte(before+begin+want+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	case got != want:
		t.Errorf("%s is out of date: run `%s`", page, command)
	}
}

// option is an argument or a flag, as an item of a list.
type option struct{ group, item string }

// markdown lists each command with the options that are its alone, and then the others under the commands that share them.
func markdown(program *kong.Application, groupsElsewhere []string) string {
	commands := program.Leaves(true)
	takers := map[option][]string{}
	for _, command := range commands {
		for _, o := range options(command) {
			takers[o] = append(takers[o], "`"+command.Path()+"`")
		}
	}
	var out strings.Builder
	var headings []string
	sections := map[string]string{}
	for _, command := range commands {
		usage := []string{command.Path()}
		for _, argument := range command.Positional {
			usage = append(usage, argument.Summary())
		}
		out.WriteString(item(strings.Join(usage, " "), command.Help))
		for _, o := range options(command) {
			switch {
			case slices.Contains(groupsElsewhere, o.group):
			case o.group == "" && len(takers[o]) == 1:
				out.WriteString("  " + o.item)
			default:
				heading := "For " + strings.Join(takers[o], ", ") + ":"
				if o.group != "" {
					heading = "### " + o.group + "\n\n" + heading
				}
				if sections[heading] == "" {
					headings = append(headings, heading)
				}
				if !strings.Contains(sections[heading], o.item) {
					sections[heading] += o.item
				}
			}
		}
	}
	// Those with no title come first, or they would seem to belong to the one before.
	slices.SortStableFunc(headings, func(a, b string) int { return strings.Count(a, "###") - strings.Count(b, "###") })
	for _, heading := range headings {
		fmt.Fprintf(&out, "\n%s\n\n%s", heading, sections[heading])
	}
	return out.String()
}

func options(command *kong.Node) (all []option) {
	for _, argument := range command.Positional {
		all = append(all, option{item: item("<"+argument.Name+">", argument.Help)})
	}
	for _, f := range command.Flags {
		if f.Hidden {
			continue
		}
		name := f.String()
		if f.Tag.Negatable != "" {
			name = "--[no-]" + f.Name
		}
		o := option{item: item(name, kong.DefaultHelpValueFormatter(f.Value))}
		if f.Group != nil {
			o.group = f.Group.Title
		}
		all = append(all, o)
	}
	return all
}

func item(name, help string) string {
	return "- `" + name + "`: " + strings.ReplaceAll(help, "*", `\*`) + "\n"
}
