package copilot

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/port/native"
)

// cache is the log that a session resumes from, in the runtime's own format. It
// is written from the events that the SDK delivers, so no byte of it comes from
// a file that a tool can write.
type cache struct {
	mu sync.Mutex
	// past is the lines that have been taken, as far as the runtime still needs them.
	past, unread []byte
	lastID       string
	err          error
	// summaries counts the compactions since the runtime was last given the log.
	summaries int
	// step is where the running model call began. lastStep is where the last one began
	// that had a response, or else the turn; tools are the calls of that response.
	step, lastStep mark
	tools          []string
}

// mark is a place in the unread lines.
type mark struct {
	length int
	lastID string
}

// startingCache takes the fullest history that a session is given.
func startingCache(config native.Config, model native.Model) (*cache, error) {
	switch {
	case len(config.Log) > 0:
		return restoreCache(config.Log)
	case len(config.Carried) > 0:
		return carryOver(config.Carried, model.Vision == nil || *model.Vision)
	default:
		return newCache(historyEvents(config.SessionID, config.History, model.MaxPromptTokens)), nil
	}
}

// restoreCache continues a cached log.
func restoreCache(log []byte) (*cache, error) {
	lines, complete := bytes.CutSuffix(log, []byte("\n"))
	var last struct {
		ID string `json:"id"`
	}
	if !complete || json.Unmarshal(lines[bytes.LastIndexByte(lines, '\n')+1:], &last) != nil || last.ID == "" {
		return nil, native.ErrLogRejected
	}
	return &cache{past: log, lastID: last.ID}, nil
}

// newCache begins a log with events that the host made up.
func newCache(events []sdk.SessionEventData) *cache {
	c := &cache{}
	for _, data := range events {
		c.invent(data)
	}
	return c
}

func (c *cache) invent(data sdk.SessionEventData) {
	c.add(sdk.SessionEvent{ID: uuid.NewString(), Timestamp: time.Now().UTC(), Data: data})
}

func (c *cache) add(event sdk.SessionEvent) {
	if !resumeNeeds(event) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch data := event.Data.(type) {
	case *sdk.AssistantTurnStartData:
		c.step = mark{len(c.unread), c.lastID}
	case *sdk.SessionCompactionCompleteData:
		if data.Success {
			c.summaries++
		}
	case *sdk.AssistantMessageData:
		c.lastStep, c.tools = c.step, nil
		for _, request := range data.ToolRequests {
			c.tools = append(c.tools, request.Name)
		}
	}
	event.Data, event.ParentID = withoutDisplay(event.Data), nil
	if c.lastID != "" {
		event.ParentID = new(c.lastID)
	}
	line, err := event.MarshalJSON()
	c.unread, c.lastID, c.err = append(append(c.unread, line...), '\n'), event.ID, errors.Join(c.err, err)
}

func (c *cache) cursor() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lastID
}

// take returns the lines that were added since the last call.
func (c *cache) take() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lines := c.unread
	c.past, c.unread = append(c.past, lines...), nil
	c.markLocked()
	return lines, c.err
}

// beginTurn marks the furthest that rewind can go back.
func (c *cache) beginTurn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.markLocked()
}

func (c *cache) markLocked() {
	here := mark{len(c.unread), c.lastID}
	c.step, c.lastStep, c.tools = here, here, nil
}

func (c *cache) grewInTurn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.unread) > c.lastStep.length
}

// rewind drops the last step, and returns the tools that it called.
func (c *cache) rewind() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unread, c.lastID = c.unread[:c.lastStep.length], c.lastStep.lastID
	return c.tools
}

func (c *cache) hasSummarized() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.summaries > 0
}

// resumable returns the log to give the runtime. What Events stores stays whole.
func (c *cache) resumable() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.past, c.summaries = withoutSummarized(c.past), 0
	return slices.Concat(c.past, c.unread)
}

// resumeNeeds leaves out most of the runtime's own log by size: hooks, which
// repeat each prompt three times, and the system prompt, which a resume makes anew.
func resumeNeeds(event sdk.SessionEvent) bool {
	kind := event.Type()
	return (event.Ephemeral == nil || !*event.Ephemeral) &&
		kind != sdk.SessionEventTypeSystemMessage && kind != sdk.SessionEventTypeSessionResume && kind != sdk.SessionEventTypeSessionShutdown &&
		!strings.HasPrefix(string(kind), "hook.") && !strings.HasPrefix(string(kind), "permission.")
}

// withoutDisplay drops the forms of a tool's result that the model never sees.
func withoutDisplay(data sdk.SessionEventData) sdk.SessionEventData {
	complete, ok := data.(*sdk.ToolExecutionCompleteData)
	if !ok || complete.Result == nil {
		return data
	}
	trimmed, result := *complete, *complete.Result
	result.Contents, result.DetailedContent = nil, nil
	trimmed.Result, trimmed.ToolTelemetry = &result, nil
	return &trimmed
}
