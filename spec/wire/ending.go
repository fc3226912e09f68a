package wire

// PatternTurnEndings is an optional addition to Events' routes: TurnEndingWrite → TurnEndingAck.
// Without it, the owners cannot tell a turn that failed from one whose host died.
const PatternTurnEndings = internalSession + "turn-endings"

// TurnEndingsPath fills [PatternTurnEndings].
func TurnEndingsPath(sessionID string) string { return fill(PatternTurnEndings, sessionID) }

// TurnEnding is why a turn has no answer.
type TurnEnding struct {
	Code Code `json:"code"`
	// Detail has at most [MaxCallTextBytes].
	Detail string `json:"detail,omitzero"`
}

// TurnEndingWrite records that a turn failed or was canceled.
type TurnEndingWrite struct {
	ContractVersion   int        `json:"contractVersion"`
	RuntimeInstanceID UUID       `json:"runtimeInstanceId"`
	MessageID         UUID       `json:"messageId"`
	Ending            TurnEnding `json:"ending"`
}

// TurnEndingAck says that an ending needs no further write.
type TurnEndingAck struct {
	MessageID UUID `json:"messageId"`
	Extra
}
