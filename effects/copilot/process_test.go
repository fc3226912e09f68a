package copilot

import (
	"bufio"
	"fmt"
	"io"
	"net/textproto"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/effects/copilot/manifest"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
)

// PlayFaultyRuntime lets the test binary play a faulty runtime, by the name it is run
// under. The manifest admits only the real one, which cannot be made to fail so.
func PlayFaultyRuntime() {
	if !slices.Contains(os.Args, "--stdio") {
		return
	}
	switch filepath.Base(os.Args[0]) {
	case "mute":
		time.Sleep(time.Hour)
	case "old":
		answerAsOldRuntime()
	}
	fmt.Fprintln(os.Stderr, "libc is too old")
	os.Exit(3)
}

func answerAsOldRuntime() {
	in := textproto.NewReader(bufio.NewReader(os.Stdin))
	for {
		header, err := in.ReadMIMEHeader()
		length, _ := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
		var request struct {
			ID jsontext.Value `json:"id"`
		}
		if err != nil || json.UnmarshalRead(io.LimitReader(in.R, length), &request) != nil {
			return
		}
		reply := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"ok":true,"success":true,"protocolVersion":3,"version":"1.0.92"}}`, request.ID)
		fmt.Printf("Content-Length: %d\r\n\r\n%s", len(reply), reply)
	}
}

func TestAFaultyRuntimeFailsInItsBudgetAndNamesTheCause(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]struct {
		budget time.Duration
		code   wire.Code
		cause  string
	}{
		"mute":     {300 * time.Millisecond, wire.CodeNativeUnavailable, "did not answer within 300ms"},
		"crashing": {time.Minute, wire.CodeNativeUnavailable, "libc is too old"},
		"missing":  {time.Minute, wire.CodeNativeUnavailable, "no such file"},
		"old":      {time.Minute, wire.CodeNativeVersionMismatch, "1.0.92"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			tree := manifest.Runtime{Root: root, Launcher: filepath.Join(root, name)}
			if name != "missing" {
				if err := os.Symlink(self, tree.Launcher); err != nil {
					t.Fatal(err)
				}
			}
			options := Options{Options: sandbox.Options{Workspace: t.TempDir(), StateDir: t.TempDir()}, StartBudget: want.budget}
			_, err := startTree(t.Context(), options, tree, nil)
			if wire.CodeOf(err) != want.code || !strings.Contains(err.Error(), want.cause) {
				t.Errorf("got %v, want %s with %q", err, want.code, want.cause)
			}
		})
	}
}
