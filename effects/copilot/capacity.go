package copilot

import (
	"context"
	"errors"
	"strings"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// framingTokens is what the runtime adds to a prompt: the time, and a reminder.
const framingTokens = 90

// capacity is the size of one model request, in tokens.
type capacity struct {
	limit int
	// fixed is the system prompt and the tool definitions, which are never compacted.
	fixed int
	// history is the conversation as the session was opened.
	history int
}

func measureCapacity(ctx context.Context, session *sdk.Session) (capacity, error) {
	info, err := measureContext(ctx, session)
	if err != nil {
		return capacity{}, unavailable(ctx, "measure the prompt capacity", err)
	}
	c := capacity{limit: int(info.PromptTokenLimit), fixed: int(info.SystemTokens + info.ToolDefinitionsTokens), history: int(info.ConversationTokens)}
	if !c.holds(0) {
		return c, wire.Errorf(wire.CodePromptCapacityExceeded,
			"a capacity of %d tokens is too small for any turn: the system prompt and the tools take %d", c.limit, c.fixed)
	}
	return c, nil
}

// measureContext has the runtime do now what it would do at the first turn.
func measureContext(ctx context.Context, session *sdk.Session) (*rpc.SessionContextInfo, error) {
	if _, err := session.RPC.Tools.InitializeAndValidate(ctx); err != nil {
		return nil, err
	}
	reply, err := session.RPC.Metadata.ContextInfo(ctx, &rpc.MetadataContextInfoRequest{})
	if err != nil {
		return nil, err
	}
	if reply.ContextInfo == nil {
		return nil, errors.New("the runtime reported no context")
	}
	return reply.ContextInfo, nil
}

func (c capacity) room() int             { return c.limit - c.fixed - framingTokens }
func (c capacity) holds(tokens int) bool { return tokens <= c.room() }

func (c capacity) check(tokens int) error {
	if c.holds(tokens) {
		return nil
	}
	return wire.Errorf(wire.CodePromptCapacityExceeded,
		"the prompt takes at least %d tokens, and a capacity of %d leaves room for %d", tokens, c.limit, c.room())
}

// Fits keeps an oversize prompt out of the conversation, where it would cost a
// compaction and then fail. Only a prompt near the limit needs the tokenizer.
func (s *session) Fits(ctx context.Context, prompt string) error {
	if s.capacity.holds(len(prompt)) { // No token is shorter than a byte.
		return nil
	}
	words := 0
	for range strings.FieldsSeq(prompt) {
		words++
	}
	if err := s.capacity.check(words); err != nil { // No token spans two words.
		return err
	}
	ctx, cancel := withBudget(ctx, s.options.StartBudget, "count the prompt's tokens")
	defer cancel()
	tokens, err := s.countTokens(ctx, prompt)
	if err != nil {
		return unavailable(ctx, "count the prompt's tokens", err)
	}
	return s.capacity.check(tokens)
}

// countTokens borrows the runtime's tokenizer, which counts only conversations.
// The gate and the guard serve no request of the session that is made for this.
func (s *session) countTokens(ctx context.Context, text string) (_ int, err error) {
	id := uuid.NewString()
	content, err := newCache([]sdk.SessionEventData{sessionStart(id), &sdk.UserMessageData{Content: text}}).take()
	if err != nil {
		return 0, err
	}
	log, err := createLog(s.process.dirs.sessions, id, content)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, log.close(), s.process.client.DeleteSession(ctx, id)) }()
	scratch, err := s.process.client.ResumeSession(ctx, id, new(s.bare))
	if err != nil {
		return 0, err
	}
	info, err := measureContext(ctx, scratch)
	if err != nil {
		return 0, err
	}
	return int(info.ConversationTokens), nil
}
