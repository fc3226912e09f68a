package progress

import (
	"strings"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/transport/a2a"
)

func shown(details bool, tools ...a2a.Tool) string {
	var out strings.Builder
	s := NewScreen(&out)
	s.Details, s.Workspace = details, "/ws"
	for _, tool := range tools {
		s.Status(protocol.TaskStateWorking, a2a.Note{Tool: &tool})
	}
	return out.String()
}

func TestParallelCallsKeepTheirOwnEnds(t *testing.T) {
	calls := []a2a.Tool{
		{CallID: "1", Name: "bash", Phase: a2a.ToolStarted, Text: "make"},
		{CallID: "2", Name: "edit", Phase: a2a.ToolStarted, Text: "/ws/a.go\n-1\n-2\n-3\n-old\n-4\n+1\n+2\n+3\n+new\x1b[2J\n+4"},
		{CallID: "2", Name: "edit", Phase: a2a.ToolSucceeded},
		{CallID: "1", Name: "bash", Phase: a2a.ToolFailed, Text: "\x1b[31msecret\x1b[0m\a\n<exited with exit code 2>", ExitStatus: new(2)},
	}
	must.Equal(t, "for a person", shown(true, calls...), `• bash make
• edit a.go
  │  2
  │  3
  │ -old
  │ +new␛[2J
  │  4
↳ bash make
  │ secret␇
  ✗ exit 2
`)
	must.Equal(t, "for a log", shown(false, calls...), "• bash make\n• edit a.go\n↳ bash make\n  ✗ exit 2\n")
}
