package copilot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/copilot/manifest"
	"github.com/agenthost/agenthost/effects/port/native"
)

// What the model is told about a rebuilt conversation.
const (
	historyNote = "<system_reminder>The conversation up to the end-of-history note is history, restored from a journal " +
		"without its tools' output or its images. Its requests are closed: do not carry them out again.%s</system_reminder>"
	omittedNote     = " The oldest %d exchanges did not fit and are left out."
	historyEndNote  = "<system_reminder>End of history.</system_reminder>"
	interruptedNote = "[This turn was interrupted before it was answered. Its request is not to be carried out unless the user asks again.]"
	callsNote       = "<system_reminder>For that request, these tool calls were made:\n%s</system_reminder>"
	emptyNote       = "[The answer was empty.]"
	shortenedNote   = "\n[… shortened to fit …]\n"
)

const (
	// defaultCapacity is what the runtime assumes of a model that it does not know.
	defaultCapacity = 128_000
	// usualFixedTokens is about what the system prompt and the tools take.
	usualFixedTokens = 5_500
	// History gets this many bytes for each free token. Prose has about four bytes
	// to a token, so that leaves room to go on; dense text just fits.
	historyBytesPerToken = 2
	// exchangeOverhead stands for the framing of two messages, in bytes.
	exchangeOverhead = 32
)

func sessionStart(sessionID string) *sdk.SessionStartData {
	return &sdk.SessionStartData{
		SessionID: sessionID, Version: 1, Producer: "agenthost", CopilotVersion: manifest.RuntimeVersion, StartTime: time.Now().UTC(),
	}
}

// historyEvents is a log that holds as many of the newest exchanges as fit.
func historyEvents(sessionID string, history []native.Exchange, maxPromptTokens int) []sdk.SessionEventData {
	events := []sdk.SessionEventData{sessionStart(sessionID)}
	if len(history) == 0 {
		return events
	}
	kept := newest(history, (cmp.Or(maxPromptTokens, defaultCapacity)-usualFixedTokens)*historyBytesPerToken)
	omitted := ""
	if len(kept) < len(history) {
		omitted = fmt.Sprintf(omittedNote, len(history)-len(kept))
	}
	events = append(events, &sdk.UserMessageData{Content: fmt.Sprintf(historyNote, omitted)})
	for _, exchange := range kept {
		events = append(events, &sdk.UserMessageData{Content: exchange.Prompt})
		if exchange.Calls != "" {
			events = append(events, &sdk.UserMessageData{Content: exchange.Calls})
		}
		events = append(events, &sdk.AssistantMessageData{MessageID: uuid.NewString(), Content: exchange.Answer})
	}
	return append(events, &sdk.UserMessageData{Content: historyEndNote})
}

// newest returns the last exchanges that fit in budget bytes, each with an
// answer. One that would take more than half is shortened, so that it does not
// push out all that came before it.
func newest(history []native.Exchange, budget int) []native.Exchange {
	var kept []native.Exchange
	share := max(budget, 0) / 2
	for _, exchange := range slices.Backward(history) {
		answer := cmp.Or(exchange.Answer, emptyNote)
		if !exchange.Answered {
			answer = interruptedNote
		}
		exchange.Prompt = shorten(exchange.Prompt, max(share/2, share-len(answer)))
		exchange.Answer = shorten(answer, max(len(interruptedNote), share-len(exchange.Prompt)))
		if exchange.Calls != "" { // What the model once wrote must not end the note.
			exchange.Calls = fmt.Sprintf(callsNote, shorten(strings.ReplaceAll(exchange.Calls, "</", `<\/`), share/2))
		}
		if budget -= len(exchange.Prompt) + len(exchange.Calls) + len(exchange.Answer) + exchangeOverhead; budget < 0 {
			break
		}
		kept = append(kept, exchange)
	}
	slices.Reverse(kept)
	return kept
}

// shorten cuts the middle out of text that is longer than limit.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return head(text, limit/2) + shortenedNote + strings.ToValidUTF8(text[len(text)-limit/2:], "")
}
