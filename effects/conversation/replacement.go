package conversation

import (
	"context"
	"os"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/spec/wire"
)

// Calls counts what this process has had the runtime do.
type Calls struct {
	Sends, Tools atomic.Int64
}

// process tells this one from another that has the same process ID, as every host in a pod has.
var process = uuid.New()

// standstill is where the log and the calls stand.
type standstill struct {
	cursor       string
	sends, tools int64
}

func (c *Conversation) standstill() standstill {
	return standstill{c.Session().Cursor(), c.Calls.Sends.Load(), c.Calls.Tools.Load()}
}

// evidenceOf says that a standstill has lasted.
func (c *Conversation) evidenceOf(s standstill) (wire.EmptyInterval, wire.CallSequence) {
	cursor, r := wire.HashText(s.cursor), &c.authority.Registration
	return wire.EmptyInterval{StartCursorSHA256: cursor, EndCursorSHA256: cursor, IsComplete: true}, wire.CallSequence{
		HostProcessID: os.Getpid(), HostProcessInstanceID: process, RuntimeInstanceID: r.RuntimeInstanceID, RegistrationRevision: r.Revision,
		SendSequenceBefore: s.sends, SendSequenceAfter: s.sends, ToolEffectSequenceBefore: s.tools, ToolEffectSequenceAfter: s.tools,
	}
}

// ProveReplacement requires that the session was opened from the very cache that its
// predecessor's turn ended with, and that nothing ran to bring it there.
func (c *Conversation) ProveReplacement(context.Context) error {
	replaced, session := c.authority.Replacement(), *c.opened.Load()
	switch cache := session.recovery.Cache; {
	case cache == nil || cache.Evidence() != replaced.Completion.CacheMaterial:
		return wire.Errorf(wire.CodeReplacementCacheRecoveryInvalid, "the completed turn's cache is missing, unusable, or behind the journal")
	case c.standstill() != standstill{cursor: replaced.NativeCacheBaselineCursor}:
		return wire.Errorf(wire.CodeReplacementCacheRecoveryInvalid, "the native log does not stand where the completed turn left it")
	}
	interval, calls := c.evidenceOf(c.standstill())
	session.recovery.Interval, session.recovery.Calls = &interval, &calls
	c.opened.Store(&session)
	return nil
}

// Replay answers a repeat of the turn that the predecessor completed, from Events.
func (c *Conversation) Replay(ctx context.Context, prompt wire.Hash) (answer string, none wire.RootReplay, _ error) {
	replaced, before := c.authority.Replacement(), c.standstill()
	done := &replaced.Completion
	if prompt != done.PromptSHA256 {
		return "", none, errOtherText
	}
	texts, err := await.Each(ctx, []wire.MaterialEvidence{done.UserMaterial, done.AssistantMaterial}, c.readCited)
	if err != nil {
		return "", none, err
	}
	if c.standstill() != before {
		return "", none, wire.Errorf(wire.CodeRootTurnReceiptInvalid, "another turn ran during the replay; send the message again")
	}
	interval, calls := c.evidenceOf(before)
	return texts[1], replaced.Replay(c.authority.Registration, interval, calls), nil
}

func (j Journal) readCited(ctx context.Context, cited wire.MaterialEvidence) (string, error) {
	switch read, err := j.ReadText(ctx, cited.EventID); {
	case err != nil:
		return "", err
	case read == nil || read.Material.Evidence() != cited:
		return "", wire.Errorf(wire.CodeMaterialReadInvalid, "Events does not have the material that the completed turn cites")
	default:
		return string(read.Bytes), nil
	}
}
