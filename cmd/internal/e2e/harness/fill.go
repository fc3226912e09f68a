package harness

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// Fill lengthens the journal by turns that never ran, each with a prompt, a tool call, an answer of
// answerBytes and a cache of no use. The host must have had a turn, and must not have been resumed.
func (s *Stack) Fill(turns, answerBytes int) {
	s.t.Helper()
	host := s.Host().Readiness().Recovery
	_, err := owners.Update(s.Owners.Session, func(tx *owners.Tx) (none struct{}, _ error) {
		write := func(id wire.UUID, kind wire.MaterialKind, role *wire.Role, text string) error {
			_, err := tx.WriteMaterial(wire.MaterialWrite{
				ContractVersion: wire.ContractVersion, EventID: id, Kind: kind, Role: role, Bytes: []byte(text),
				RuntimeInstanceID: host.RuntimeInstanceID, RegistrationRevision: host.RegistrationRevision, ExecutionFence: host.ExecutionFence,
				SDKVersion: host.Source.SDKVersion, ModelID: host.Source.ModelID, MaxPromptTokens: host.Source.MaxPromptTokens,
			})
			return err
		}
		call := func(turn wire.UUID, command string) error {
			_, err := tx.RecordCall(wire.CallRecordWrite{
				ContractVersion: wire.ContractVersion, RuntimeInstanceID: host.RuntimeInstanceID,
				Record: wire.CallRecord{ID: uuid.New(), Turn: turn, Tool: "bash", Action: wire.CallShell, Subject: command, Outcome: wire.CallSucceeded},
			})
			return err
		}
		for i := range turns {
			id := uuid.New()
			if err := cmp.Or(
				write(id, wire.MaterialTurnContent, new(wire.RoleUser), fmt.Sprint("filled ", i)),
				call(id, fmt.Sprint("echo ", i)),
				write(wire.AssistantEventID(id), wire.MaterialTurnContent, new(wire.RoleAssistant), strings.Repeat("x", answerBytes)),
				write(uuid.New(), wire.MaterialSDKCache, nil, "no cache"),
			); err != nil {
				return none, err
			}
		}
		return none, nil
	})
	must.OK(s.t, err)
}
