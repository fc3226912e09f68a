package main

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"
)

// jsonlines asserts that each line of stdout is an event, and that the last one alone is a result.
func jsonLines(ts *testscript.TestScript, _ bool, _ []string) {
	lines := strings.Split(strings.TrimSuffix(ts.ReadFile("stdout"), "\n"), "\n")
	for i, line := range lines {
		var event struct {
			Version int    `json:"version"`
			Type    string `json:"type"`
		}
		ts.Check(json.Unmarshal([]byte(line), &event))
		if event.Version != 1 || (event.Type == "result") != (i == len(lines)-1) {
			ts.Fatalf("line %d of %d is %s", i+1, len(lines), line)
		}
	}
}
