// Command mutants shows that the checks can fail. It applies real faults to the
// source, one at a time through a build overlay, and demands that each is caught.
//
// Run it from the module's root. Arguments narrow it to the mutants that they name.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func run(names []string) error {
	// A check that fails on the true source would catch every mutant.
	for _, j := range []judge{simulator, properties} {
		if out, err := goTest(j); err != nil {
			return fmt.Errorf("%s fails without any mutant:\n%s", j, out)
		}
	}
	var tried, survived int
	for _, m := range mutants {
		if len(names) > 0 && !slices.Contains(names, m.name) {
			continue
		}
		catcher, err := m.try()
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		if tried++; catcher == "" {
			survived++
			catcher = "SURVIVED"
		}
		fmt.Printf("%-40s %s\n", m.name, catcher)
	}
	fmt.Printf("%d of %d mutants caught\n", tried-survived, tried)
	if survived > 0 || tried == 0 {
		return errors.New("not every mutant was caught")
	}
	return nil
}

// apply returns the mutated source of the file.
func (m mutant) apply(root string) (string, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), m.from); n != 1 {
		return "", fmt.Errorf("%s has the text to replace %d times, not once", m.file, n)
	}
	return strings.Replace(string(source), m.from, m.to, 1), nil
}

// failedTest finds the test's name and its first complaint, past any progress that it logged.
var failedTest = regexp.MustCompile(`--- FAIL: (\S+).*\n(?:.*(?: edges|seed \d+)\n)*\s*(?:\w+\.go:\d+: )?(.{0,110})`)

// try returns the test that caught the mutant and its reason, or "". A mutant that does not compile is an error, not a catch.
func (m mutant) try() (string, error) {
	dir, err := os.MkdirTemp("", "mutant")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	overlay, err := m.writeOverlay(dir)
	if err != nil {
		return "", err
	}
	out, err := goTest(m.judge, "-overlay", overlay)
	if err == nil {
		return "", nil
	}
	if failed := failedTest.FindSubmatch(out); failed != nil {
		return fmt.Sprintf("%s: %s", failed[1], failed[2]), nil
	}
	return "", fmt.Errorf("no test gave a verdict:\n%s", out)
}

func (m mutant) writeOverlay(dir string) (string, error) {
	source, err := m.apply(".")
	if err != nil {
		return "", err
	}
	mutated, path := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{m.file: mutated}})
	if err != nil {
		return "", err
	}
	return path, errors.Join(os.WriteFile(mutated, []byte(source), 0o600), os.WriteFile(path, overlay, 0o600))
}

// goTest leaves out the coverage of edges, which notices a change without judging it.
func goTest(j judge, flags ...string) ([]byte, error) {
	test := exec.Command("go", slices.Concat([]string{"test", "-failfast", "-vet=off", "-skip", "/coverage"}, flags, []string{string(j)})...)
	test.Env = append(os.Environ(), "RAPID_NOFAILFILE=true", "RAPID_SHRINKTIME=1s", "RAPID_CHECKS=500")
	return test.CombinedOutput()
}
