package model

// anthropicReader follows a response of Anthropic's Messages.
type anthropicReader struct {
	*reply
	listing listing
	// opened and concluded are set once the runtime has been given the message's start, and a stop reason.
	opened, concluded bool
}

func newAnthropicReader(r *reply) reader { return &anthropicReader{reply: r, listing: listing{}} }

func (c *anthropicReader) event(event object, data []byte) {
	kind := event.text("type")
	switch kind {
	case "message_start":
		if c.begun {
			c.fail(&fault{kind: transient, what: "began its answer anew"})
		}
		if c.opened { // LiteLLM sends it twice.
			return
		}
		c.opened = true
	case "content_block_stop":
	case "content_block_start":
		c.output()
		event["content_block"] = encode(c.block(objectIn(event["content_block"])))
		data = encode(event)
	case "content_block_delta":
		for name, value := range objectIn(event["delta"]) {
			if name != "type" && !blank(value) {
				c.output()
				if name != "signature" {
					c.written += len(as[string](value))
				}
				c.emit(kind, data)
				break
			}
		}
		return
	case "message_delta":
		if delta := objectIn(event["delta"]); delta.text("stop_reason") != "" {
			event["delta"] = encode(c.conclude(delta))
			data = encode(event)
		}
	case "message_stop":
		if c.closed = true; c.begun && c.ending == unended {
			c.stop("")
		}
		return
	default:
		if kind == "error" || !blank(event["error"]) {
			c.failWith(data)
		}
		return
	}
	c.emit(kind, data)
}

func (c *anthropicReader) finish() {
	if !c.concluded {
		c.emit("message_delta", encode(object{"type": encode("message_delta"), "delta": encode(c.conclude(object{})), "usage": encode(object{"output_tokens": encode(0)})}))
	}
	c.emit("message_stop", []byte(`{"type":"message_stop"}`))
}

func (c *anthropicReader) whole(message object) object {
	if message["content"].Kind() != '[' {
		return message
	}
	blocks := objectsIn(message["content"])
	for _, block := range blocks {
		c.block(block)
	}
	message["content"] = encode(blocks)
	return c.conclude(message)
}

func (c *anthropicReader) block(block object) object {
	if block.text("type") == "tool_use" {
		block["id"] = encode(c.calls.forRuntime(c.listing, block.text("id")))
	}
	return block
}

// conclude reads a stop reason, and writes the one that the runtime is to get.
func (c *anthropicReader) conclude(holder object) object {
	c.stop(holder.text("stop_reason"))
	reason := "end_turn"
	switch {
	case c.ending == truncated:
		reason = "max_tokens"
	case len(c.listing) > 0:
		reason = "tool_use"
	}
	c.concluded, holder["stop_reason"] = true, encode(reason)
	return holder
}
