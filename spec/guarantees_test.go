package spec_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	// A reference is `package.TestName`, with the package's folder, or the path of a story that a test plays.
	reference = regexp.MustCompile("`([^`]+)`")
	testFunc  = regexp.MustCompile(`(?m)^func (Test\w+)\(\w+ \*testing\.T\)`)
)

func TestEveryGuaranteeNamesTestsThatExist(t *testing.T) {
	page, err := os.ReadFile("guarantees.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := 0
	for line := range strings.Lines(string(page)) {
		cells := strings.Split(line, " | ")
		if len(cells) != 2 || cells[0] == "| Promise" {
			if strings.HasPrefix(line, "| ") && len(cells) != 2 {
				t.Errorf("the row has %d cells, not a promise and its tests: %s", len(cells), line)
			}
			continue
		}
		rows++
		named := reference.FindAllStringSubmatch(cells[1], -1)
		if len(named) == 0 {
			t.Errorf("no test holds this promise: %s", cells[0])
		}
		for _, name := range named {
			if !exists(t, name[1]) {
				t.Errorf("guarantees.md names %s, which does not exist", name[1])
			}
		}
	}
	if rows == 0 {
		t.Error("guarantees.md has no promises")
	}
}

// exists reads the sources rather than asking the go command, so that tests behind build tags count.
func exists(t *testing.T, name string) bool {
	folder, test, isTest := strings.Cut(name, ".Test")
	if !isTest {
		_, err := os.Stat(filepath.Join("..", name))
		return err == nil && strings.Contains(name, "/testdata/")
	}
	if strings.HasPrefix(folder, "e2e") {
		folder = "cmd/internal/" + folder
	}
	files, err := filepath.Glob(filepath.Join("..", folder, "*_test.go"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, declared := range testFunc.FindAllSubmatch(source, -1) {
			if string(declared[1]) == "Test"+test {
				return true
			}
		}
	}
	return false
}
