package owners

import (
	"strconv"

	"github.com/agenthost/agenthost/spec/wire"
)

const endings table[wire.TurnEnding] = "endings" // by message ID

// RecordEnding settles, as a call's outcome does. It keeps the first ending that the writer of a turn's prompt gives.
// A message whose prompt that host did not store is no turn of its, and leaves no record.
func (tx *Tx) RecordEnding(w wire.TurnEndingWrite) (wire.TurnEndingAck, error) {
	ack := wire.TurnEndingAck{MessageID: w.MessageID}
	if w.ContractVersion != wire.ContractVersion || !wire.ValidIdentifier(string(w.Ending.Code)) || len(w.Ending.Detail) > wire.MaxCallTextBytes {
		return ack, invalid("an ending needs contractVersion 1, a code, and a detail of at most " + strconv.Itoa(wire.MaxCallTextBytes) + " bytes")
	}
	prompt, _ := journal.get(tx, w.MessageID)
	if _, ended := endings.get(tx, w.MessageID); !ended && prompt.Role == wire.RoleUser && prompt.writer() == w.RuntimeInstanceID {
		endings.put(tx, w.MessageID, w.Ending)
	}
	return ack, nil
}
