package copilot

import (
	"bytes"
	"slices"
	"strings"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/go-json-experiment/json"
)

// Above a summary the runtime quotes the first 3 and the last 16 prompts. These leave it some to spare.
const firstPrompts, lastPrompts = 8, 32

// logLine is as much of an event as shortening needs.
type logLine struct {
	Type sdk.SessionEventType `json:"type"`
	Data struct {
		Success bool `json:"success"`
	} `json:"data"`
	text []byte
}

// withoutSummarized returns a log from which the runtime builds the same prompt, less what the last
// compaction has replaced. The runtime holds every event that it is given, and each one slows every turn.
func withoutSummarized(log []byte) []byte {
	if !bytes.Contains(log, []byte(sdk.SessionEventTypeSessionCompactionComplete)) {
		return log
	}
	var lines []logLine
	for text := range bytes.Lines(log) {
		line := logLine{text: text}
		if json.Unmarshal(text, &line) != nil {
			return log // Whether it is damaged is for the runtime to say.
		}
		lines = append(lines, line)
	}
	summarized, prompts := lines[:summarizedLines(lines)], 0
	for _, line := range summarized {
		if line.Type == sdk.SessionEventTypeUserMessage {
			prompts++
		}
	}
	var kept [][]byte
	prompt := 0
	for _, line := range summarized {
		if line.Type == sdk.SessionEventTypeUserMessage {
			if prompt++; firstPrompts < prompt && prompt <= prompts-lastPrompts {
				continue
			}
		}
		if !endsWithSummary(line.Type) {
			kept = append(kept, line.text)
		}
	}
	for _, line := range lines[len(summarized):] {
		kept = append(kept, line.text)
	}
	return slices.Concat(kept...)
}

// summarizedLines counts the lines before the turn in which the last successful compaction began.
// Unanswered prompts count as one turn, since the runtime may keep them all, and finds them by their number.
func summarizedLines(lines []logLine) int {
	var turn, began, summarized int
	answered := true
	for i, line := range lines {
		switch {
		case line.Type == sdk.SessionEventTypeUserMessage && answered:
			turn, answered = i, false
		case line.Type == sdk.SessionEventTypeAssistantMessage:
			answered = true
		case line.Type == sdk.SessionEventTypeSessionCompactionStart:
			began = turn
		case line.Type == sdk.SessionEventTypeSessionCompactionComplete && line.Data.Success:
			summarized = began
		}
	}
	return summarized
}

// endsWithSummary lists what is known to have no part in a later prompt. Skills and instructions have one.
func endsWithSummary(kind sdk.SessionEventType) bool {
	return slices.ContainsFunc([]string{"assistant.", "tool.", "external_tool.", "session.compaction_", "session.completion_receipt"}, func(prefix string) bool {
		return strings.HasPrefix(string(kind), prefix)
	})
}
