package wire

// BeginRequest asks Orchestrator to admit a workflow turn. It cannot be repeated.
type BeginRequest struct {
	Authorization Auth        `json:"authorization"`
	Message       SendRequest `json:"message"`
	Source        Facts       `json:"source"`
}

// BeginResult answers a [BeginRequest]. Exactly one member is set.
type BeginResult struct {
	Admission *TurnAdmission `json:"admission"`
	Denial    *CreditDenial  `json:"denial"`
}

// TurnAdmission is Orchestrator's leave to send one message to the model.
type TurnAdmission struct {
	Registration  Registration `json:"registration"`
	Source        Facts        `json:"source"`
	MessageID     UUID         `json:"messageId"`
	PromptHash    Hash         `json:"promptHash"`
	RequestHash   Hash         `json:"requestHash"`
	OwnerRevision int64        `json:"ownerRevision"`
	Extra
}

// TurnObservation is the native runtime's evidence of a completed turn.
type TurnObservation struct {
	Source                         Facts                 `json:"source"`
	NativeMessageID                UUID                  `json:"nativeMessageId"`
	NativeTurnID                   string                `json:"nativeTurnId"`
	NativeTurnStartEventID         UUID                  `json:"nativeTurnStartEventId"`
	NativeTurnEndEventID           UUID                  `json:"nativeTurnEndEventId"`
	NativeCompletionReceiptEventID UUID                  `json:"nativeCompletionReceiptEventId"`
	CompletedAt                    Time                  `json:"completedAt"`
	DurableCursor                  string                `json:"durableCursor"`
	OutputHash                     Hash                  `json:"outputHash"`
	AccountingCheckpoint           *AccountingCheckpoint `json:"accountingCheckpoint"`
	UsageEventIDs                  []UUID                `json:"usageEventIds"`
	Extra
}

// AccountingCheckpoint is the native runtime's own running total.
type AccountingCheckpoint struct {
	NativeEventID    UUID             `json:"nativeEventId"`
	ReportedNanoAIU  Decimal          `json:"reportedNanoAiu"`
	SourceWatermarks map[string]int64 `json:"sourceWatermarks"`
	Extra
}

// TurnObservationRequest submits the evidence of an admitted turn.
type TurnObservationRequest struct {
	Authorization Auth            `json:"authorization"`
	Admission     TurnAdmission   `json:"admission"`
	Observation   TurnObservation `json:"observation"`
}

// RecordedTurn is Orchestrator's receipt for a turn's evidence.
type RecordedTurn struct {
	Admission            TurnAdmission   `json:"admission"`
	Observation          TurnObservation `json:"observation"`
	CanonicalPayloadHash Hash            `json:"canonicalPayloadHash"`
	OwnerRevision        int64           `json:"ownerRevision"`
	Extra
}

// AccountingRequest completes a workflow turn. [HeaderAnswerParts] goes with it.
type AccountingRequest struct {
	Authorization    Auth              `json:"authorization"`
	Recorded         RecordedTurn      `json:"recorded"`
	RequiredReceipts []RequiredReceipt `json:"requiredReceipts"`
}

// RequiredReceipt pairs a usage receipt with Events' accounting of it.
type RequiredReceipt struct {
	SourceReceiptID UUID       `json:"sourceReceiptId"`
	Accounting      Accounting `json:"accounting"`
	Extra
}

// AccountedTurn answers an [AccountingRequest].
type AccountedTurn struct {
	Recorded      RecordedTurn `json:"recorded"`
	Snapshot      CostSnapshot `json:"snapshot"`
	OwnerRevision int64        `json:"ownerRevision"`
}

// TurnCompletionRequest asks whether any instance of this session completed a turn.
// The route is an addition to upstream's: 404 means that the owner lacks it.
type TurnCompletionRequest struct {
	Authorization Auth `json:"authorization"`
	MessageID     UUID `json:"messageId"`
}

// TurnCompleteRequest declares what a turn outside a workflow needs in order to count as completed,
// so it can go out beside the answer's parts and the usage. The owner shows the turn as completed
// once every part is stored and every named [Usage.EventID] is acknowledged. The route is an addition to upstream's.
type TurnCompleteRequest struct {
	Authorization Auth   `json:"authorization"`
	MessageID     UUID   `json:"messageId"`
	PromptHash    Hash   `json:"promptHash"`
	AnswerParts   int    `json:"answerParts"`
	UsageEventIDs []UUID `json:"usageEventIds"`
}

// TurnCompletion tells how far a turn came. The answer to a completed turn is stored
// under [AnswerEventID] for the parts 0 to AnswerParts-1.
type TurnCompletion struct {
	ContractVersion int             `json:"contractVersion"`
	MessageID       UUID            `json:"messageId"`
	State           CompletionState `json:"state"`
	PromptHash      Hash            `json:"promptHash,omitzero"`
	AnswerParts     int             `json:"answerParts"`
}
