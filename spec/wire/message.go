package wire

// The only kinds of message and of part.
const (
	KindMessage = "message"
	KindText    = "text"
)

// Role is the author of a message or of stored turn content.
type Role string

// A reply to a send is by RoleAgent; the same text is stored in Events as RoleAssistant.
const (
	RoleUser      Role = "user"
	RoleAgent     Role = "agent"
	RoleAssistant Role = "assistant"
)

// SendRequest asks for one turn.
type SendRequest struct {
	Message Message `json:"message"`
}

// NewSendRequest returns the request for a turn, addressed to the session that proof names.
func NewSendRequest(proof Proof, messageID UUID, prompt string, mode DeliveryMode) SendRequest {
	return SendRequest{Message: Message{
		Kind:      KindMessage,
		MessageID: messageID,
		ContextID: proof.Registration.Binding.ContextID(),
		Role:      RoleUser,
		Parts:     []Part{{Kind: KindText, Text: prompt}},
		Metadata:  Metadata{Runtime: proof, DeliveryMode: mode},
	}}
}

// Message is a user's message, bound to one runtime by its metadata.
type Message struct {
	Kind      string   `json:"kind"`
	MessageID UUID     `json:"messageId"`
	ContextID string   `json:"contextId"`
	Role      Role     `json:"role"`
	Parts     []Part   `json:"parts"`
	Metadata  Metadata `json:"metadata"`
}

// Text is the prompt: the text of the one part that a valid message has.
func (m Message) Text() string { return firstText(m.Parts) }

// Part is a piece of a message.
type Part struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// Metadata carries a message's proof and options.
type Metadata struct {
	Runtime                       Proof          `json:"runtime"`
	DeliveryMode                  DeliveryMode   `json:"deliveryMode"`
	ContinueAfterCallerDisconnect bool           `json:"continueAfterCallerDisconnect,omitzero"`
	ReadOnlyToolsOnly             bool           `json:"readOnlyToolsOnly,omitzero"`
	ChildDispatch                 *ChildDispatch `json:"childDispatch,omitzero"`
}

// SendResponse is the answer to a turn.
type SendResponse struct {
	Kind      string `json:"kind"`
	MessageID UUID   `json:"messageId"`
	ContextID string `json:"contextId"`
	Role      Role   `json:"role"`
	Parts     []Part `json:"parts"`
	Receipts
}

// NewSendResponse wraps an answer. The ID is the answer's own, not the prompt's.
func NewSendResponse(answerID UUID, contextID, answer string) SendResponse {
	return SendResponse{
		Kind:      KindMessage,
		MessageID: answerID,
		ContextID: contextID,
		Role:      RoleAgent,
		Parts:     []Part{{Kind: KindText, Text: answer}},
	}
}

// Text is the answer.
func (r SendResponse) Text() string { return firstText(r.Parts) }

func firstText(parts []Part) string {
	if len(parts) == 0 {
		return ""
	}
	return parts[0].Text
}
