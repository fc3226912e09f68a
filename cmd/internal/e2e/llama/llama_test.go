//go:build llama

package llama

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// contextSize holds the system prompt and the tools, and some of the turns.
const contextSize = 16384

// serve starts llama-server, and returns its origin.
func serve(t *testing.T) string {
	model := filepath.Join(t.TempDir(), "tiny.gguf")
	must.OK(t, os.WriteFile(model, tinyModel(), 0o600))
	server := exec.CommandContext(t.Context(), "llama-server", "--model", model, "--host", "127.0.0.1", "--port", "0", "--offline", "--metrics",
		"--chat-template", "chatml", "--ctx-size", strconv.Itoa(contextSize), "--parallel", "1", "--threads", "1")
	log := must.Get(server.StderrPipe())
	must.OK(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The context has killed it.

	var seen strings.Builder
	listening := regexp.MustCompile(`listening on (http://\S+)`)
	for lines := bufio.NewScanner(io.TeeReader(log, &seen)); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return match[1]
		}
	}
	t.Fatalf("llama-server ended:\n%s", &seen)
	return ""
}

// counter reads one of the server's own totals.
func counter(origin, name string) int64 {
	response := must.Get(http.Get(origin + "/metrics"))
	defer response.Body.Close()
	match := regexp.MustCompile(`(?m)^llamacpp:` + name + ` (\S+)$`).FindSubmatch(must.Get(io.ReadAll(response.Body)))
	return int64(must.Get(strconv.ParseFloat(string(match[1]), 64)))
}

func TestTheLedgerEqualsTheServersCountsPastItsContextSize(t *testing.T) {
	for name, model := range map[string]terms.Model{
		"completions": {API: wire.APICompletions},
		"responses":   {API: wire.APIResponses},
		"anthropic":   {Provider: wire.ProviderAnthropic},
	} {
		t.Run(name, func(t *testing.T) {
			origin := serve(t)
			model.URL, model.Name = origin+"/v1", "tiny"
			s := harness.Start(t, nil, func(o *stack.Options) { o.Model = model })
			const turns = 8
			for turn := range turns {
				// A digit is a token, so the prompts alone are more than the context holds.
				prompt := strings.Repeat(strconv.Itoa(turn), contextSize/(turns-1))
				must.Equal(t, "the answer", s.Ask(prompt), answer)
			}

			ledger := must.Get(s.Owners.Usage())
			t.Logf("%+v", ledger)
			must.Equal(t, "requests of unknown cost", ledger.Flagged, 0)
			must.Equal(t, "the uncached input", ledger.InputTokens-ledger.CacheReadTokens, counter(origin, "prompt_tokens_total"))
			must.Equal(t, "the output", ledger.OutputTokens, counter(origin, "tokens_predicted_total"))
			if ledger.Requests <= turns {
				t.Error("nothing was refused or compacted")
			}
		})
	}
}
