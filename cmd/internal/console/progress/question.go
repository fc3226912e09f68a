package progress

import (
	"context"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

// question is an approval that a person is looking at.
type question struct {
	approval a2a.Approval
	// answer gets one value, and is closed when the keyboard is free again.
	answer chan answer
	stop   context.CancelFunc
}

// answer is a consent, and for a no what else the person typed.
type answer struct {
	consent wire.Consent
	reason  string
}

func (q *question) answered() <-chan answer {
	if q == nil {
		return nil
	}
	return q.answer
}

func (c *connection) ask(ctx context.Context, approval a2a.Approval) error {
	c.shown = approval.ID
	if c.Keyboard == nil {
		c.Screen.unasked(approval)
		return c.decide(ctx, approval, answer{consent: wire.ConsentUnattended})
	}
	c.Keyboard.discardTyped()
	c.Screen.ask(approval)
	ctx, stop := context.WithCancel(ctx)
	q := &question{approval: approval, answer: make(chan answer, 1), stop: stop}
	c.question = q
	go func() {
		defer close(q.answer)
		q.answer <- c.Keyboard.confirm(ctx, approval.Takes())
	}()
	return nil
}

func (c *connection) closeQuestion() a2a.Approval {
	q := c.question
	c.question = nil
	q.stop()
	<-q.answer
	c.Screen.answered(c.Keyboard.echoed)
	return q.approval
}

// dropQuestion takes back a question that has expired, or that someone else has answered.
func (c *connection) dropQuestion() {
	if c.question != nil {
		c.closeQuestion()
		c.Screen.Aside("(the call no longer waits for your answer)")
	}
}

func (c *connection) decide(ctx context.Context, approval a2a.Approval, given answer) error {
	message := protocol.NewMessage(protocol.MessageRoleUser, protocol.NewTextPart(approval.Reply(given.consent)+" "+given.reason))
	message.TaskID = c.taskID()
	_, err := c.host.SendMessage(ctx, c.host.Header, &protocol.SendMessageRequest{Message: message, Config: &protocol.SendMessageConfig{ReturnImmediately: true}})
	if err = explain(err); wire.CodeOf(err) == wire.CodeApprovalInvalid {
		return nil // The answer came too late, and the stream tells what became of the call.
	}
	return err
}
