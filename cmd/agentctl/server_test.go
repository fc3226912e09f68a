package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/remote"
)

// signin USER waits for the fleet in $D, and exports its $URL and what a user's commands need.
func signIn(ts *testscript.TestScript, _ bool, args []string) {
	var ready api.Ready
	poll(ts, func() error {
		text, err := os.ReadFile(filepath.Join(ts.Getenv("D"), api.ReadyFile))
		if err != nil {
			return err
		}
		return json.Unmarshal(text, &ready)
	})
	ts.Check(ts.Exec("agentfleet", "token", "--dir", ts.Getenv("D"), args[0]))
	ts.Setenv(remote.EnvToken, strings.TrimSpace(ts.ReadFile("stdout")))
	ts.Setenv(remote.EnvCAFile, ready.CAFile)
	ts.Setenv("URL", ready.URL)
}

// export NAME FILE PATTERN sets a variable to what the pattern's group first matches.
func export(ts *testscript.TestScript, _ bool, args []string) {
	found := regexp.MustCompile(args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if found == nil {
		ts.Fatalf("%s has no match of %s", args[1], args[2])
	}
	ts.Setenv(args[0], found[1])
}
