package copilot

import (
	"context"
	"errors"
	"unicode"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/agenthost/agenthost/spec/wire"
)

// minConversation is the room, in tokens, that the shortest turn needs.
const minConversation = 256

// capacity is the size of one model request, in tokens.
type capacity struct {
	limit int
	// fixed is the system prompt and the tool definitions, which are never compacted.
	fixed int
}

// measureCapacity has the runtime do now what it would do at the first turn.
func measureCapacity(ctx context.Context, session *sdk.Session) (capacity, error) {
	if _, err := session.RPC.Tools.InitializeAndValidate(ctx); err != nil {
		return capacity{}, unavailable(ctx, "prepare the tools", err)
	}
	reply, err := session.RPC.Metadata.ContextInfo(ctx, &rpc.MetadataContextInfoRequest{})
	if err == nil && reply.ContextInfo == nil {
		err = errors.New("the runtime reported none")
	}
	if err != nil {
		return capacity{}, unavailable(ctx, "measure the prompt capacity", err)
	}
	info := reply.ContextInfo
	c := capacity{limit: int(info.PromptTokenLimit), fixed: int(info.SystemTokens + info.ToolDefinitionsTokens)}
	if c.fixed+minConversation > c.limit {
		return c, wire.Errorf(wire.CodePromptCapacityExceeded,
			"a capacity of %d tokens is too small for any turn: the system prompt and the tools take %d", c.limit, c.fixed)
	}
	return c, nil
}

func (c capacity) fits(prompt string) error {
	if least := leastTokens(prompt); c.fixed+least > c.limit {
		return wire.Errorf(wire.CodePromptCapacityExceeded,
			"the prompt takes at least %d tokens, and a capacity of %d leaves room for %d", least, c.limit, c.limit-c.fixed)
	}
	return nil
}

// leastTokens is a lower bound, so that no prompt that would fit is refused.
func leastTokens(text string) int {
	tokens, inWord := 0, false
	for _, r := range text {
		if !inWord && !unicode.IsSpace(r) {
			tokens++
		}
		inWord = !unicode.IsSpace(r)
	}
	return tokens
}
