package conversation

import "github.com/agenthost/agenthost/spec/wire"

// Price is that of the binding's model, or nil if it has none.
func (c *Conversation) Price() *wire.Price { return c.model.Options.Price }
