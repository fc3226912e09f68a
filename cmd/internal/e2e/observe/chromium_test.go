//go:build browser

package observe

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// chromium drives one tab through the DevTools protocol, over a pair of pipes.
type chromium struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string
	// complaints are the page's exceptions, dialogs, failed loads and breaches of its policy.
	complaints []string
}

type params map[string]any

func startChromium(t *testing.T) *chromium {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--hide-scrollbars", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-pipe", "--user-data-dir=" + t.TempDir(),
	}
	if os.Geteuid() == 0 { // Chromium will not start as root otherwise.
		args = append(args, "--no-sandbox")
	}
	theirCommands, commands, err := os.Pipe()
	must.Do(err)
	replies, theirReplies, err := os.Pipe()
	must.Do(err)
	cmd := exec.Command(cmp.Or(os.Getenv("CHROMIUM"), "chromium"), args...)
	// Its children inherit stderr, so Wait returns only when they too have let go of the profile.
	var stderr strings.Builder
	cmd.ExtraFiles, cmd.Stderr, cmd.WaitDelay = []*os.File{theirCommands, theirReplies}, &stderr, 5*time.Second
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; install Chromium, or set CHROMIUM to its path", err)
	}
	_, _ = theirCommands.Close(), theirReplies.Close()
	t.Cleanup(func() {
		_ = commands.Close() // It quits when the pipe closes.
		if err := cmd.Wait(); err != nil {
			t.Logf("Chromium: %v\n%s", err, &stderr)
		}
	})
	c := &chromium{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	target := command[struct{ TargetID string }](c, "Target.createTarget", params{"url": "about:blank"})
	c.session = command[struct{ SessionID string }](c, "Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}).SessionID
	for _, domain := range []string{"Log", "Runtime", "Page"} {
		c.do(domain+".enable", nil)
	}
	return c
}

func command[Result any](c *chromium, method string, arguments params) (result Result) {
	c.t.Helper()
	c.lastID++
	message := params{"id": c.lastID, "method": method, "params": arguments}
	if c.session != "" {
		message["sessionId"] = c.session
	}
	must.Get(c.commands.Write(append(must.Get(json.Marshal(message)), 0)))
	must.Do(c.replies.SetReadDeadline(time.Now().Add(time.Minute)))
	for {
		var reply struct {
			ID                    int
			Method                string
			Result, Error, Params jsontext.Value
		}
		text, err := c.reader.ReadBytes(0)
		if err != nil {
			c.t.Fatalf("%s: %v; the page's complaints: %q", method, err, c.complaints)
		}
		must.Do(json.Unmarshal(text[:len(text)-1], &reply, json.MatchCaseInsensitiveNames(true)))
		switch {
		case reply.Method == "Log.entryAdded", reply.Method == "Runtime.exceptionThrown", reply.Method == "Page.javascriptDialogOpening":
			c.complaints = append(c.complaints, string(reply.Params))
		case reply.ID == c.lastID && reply.Error != nil:
			c.t.Fatalf("%s: %s", method, reply.Error)
		case reply.ID == c.lastID:
			must.Do(json.Unmarshal(reply.Result, &result, json.MatchCaseInsensitiveNames(true)))
			return result
		}
	}
}

func (c *chromium) do(method string, arguments params) {
	c.t.Helper()
	command[struct{}](c, method, arguments)
}

// eval returns an expression's value as a string, or what it threw.
func (c *chromium) eval(expression string) string {
	c.t.Helper()
	value := command[struct {
		Result struct{ Value, Description string }
	}](c, "Runtime.evaluate", params{"expression": "(async () => String(await (" + expression + ")))()", "awaitPromise": true}).Result
	return value.Value + value.Description
}
