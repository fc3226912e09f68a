package copilot

import (
	"hash/maphash"
	"strings"

	sdk "github.com/github/copilot-sdk/go"
)

// kept reports whether an event belongs in the cache. Hooks, permissions and
// usage are the runtime's bookkeeping: a resume does not need them, hooks repeat
// every prompt three times, and usage records are never delivered to be checked.
func kept(event sdk.SessionEvent) bool {
	kind := string(event.Type())
	return (event.Ephemeral == nil || !*event.Ephemeral) && kind != "session.usage_record" &&
		!strings.HasPrefix(kind, "hook.") && !strings.HasPrefix(kind, "permission.")
}

// essential drops the members that the runtime delivers for display, but leaves
// out of its log when they repeat others.
func essential(data sdk.SessionEventData) sdk.SessionEventData {
	switch data := data.(type) {
	case *sdk.SystemMessageData:
		trimmed := *data
		trimmed.ContentBlocks = nil
		return &trimmed
	case *sdk.ToolExecutionCompleteData:
		if data.Result != nil {
			trimmed, result := *data, *data.Result
			result.Contents, result.DetailedContent = nil, nil
			trimmed.Result = &result
			return &trimmed
		}
	}
	return data
}

// encodeRecord returns an event as a line of the cache, without its newline.
// The SDK's types do the encoding, so a line holds nothing that the SDK would
// overlook and the runtime would read, such as a member in another letter case.
func encodeRecord(event sdk.SessionEvent, parentID string) ([]byte, error) {
	event.Data, event.ParentID = essential(event.Data), nil
	if parentID != "" {
		event.ParentID = &parentID
	}
	return event.MarshalJSON()
}

// witness is what the host remembers of a delivered event until it finds the
// event in the log.
type witness struct {
	id     string
	digest uint64
	// optional marks a system prompt, which is delivered in every turn but logged
	// only when it changes.
	optional bool
}

func newWitness(event sdk.SessionEvent) (witness, error) {
	line, err := encodeRecord(event, "")
	return witness{event.ID, maphash.Bytes(seed, line), event.Type() == sdk.SessionEventTypeSystemMessage}, err
}
