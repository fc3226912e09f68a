package inspector

import (
	"strings"
	"testing"
	"time"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestAnUnknownTaskDoesNotHideTheLastFailure(t *testing.T) {
	var recent []wire.Transition
	for _, code := range []wire.Code{wire.CodeOwnerUnavailable, wire.CodeTaskNotFound, wire.CodeTaskNotCancelable} {
		recent = append(recent, wire.Transition{Phase: string(fsm.Aborted), Failure: &wire.Fault{Code: code}})
	}
	if lines := lastFailure(time.Now(), recent); len(lines) != 1 || !strings.Contains(lines[0].Text, string(wire.CodeOwnerUnavailable)) {
		t.Errorf("got %v", lines)
	}
}
