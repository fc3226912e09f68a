package model

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
)

// responsesReader follows a response of OpenAI's Responses.
type responsesReader struct {
	*reply
	// items are those that the stream has finished. Some servers do not repeat them at the end.
	items       []object
	added, done listing
	// text is what was streamed. Some gateways put it in no item.
	text strings.Builder
}

func newResponsesReader(r *reply) reader {
	return &responsesReader{reply: r, added: listing{}, done: listing{}}
}

func (c *responsesReader) event(event object, data []byte) {
	kind := event.text("type")
	switch kind {
	case "response.created":
	case "response.output_item.added", "response.output_item.done":
		c.output()
		item := objectIn(event["item"])
		if kind == "response.output_item.added" {
			c.nameCall(c.added, item)
		} else {
			c.nameCall(c.done, item)
			c.items = append(c.items, item)
		}
		event["item"] = encode(item)
		data = encode(event)
	case "response.done": // as some gateways call it
		kind, event["type"] = "response.completed", encode("response.completed")
		fallthrough
	case "response.completed", "response.incomplete", "response.failed", "response.cancelled":
		c.closed = true
		event["response"] = encode(c.conclude(objectIn(event["response"]), strings.TrimPrefix(kind, "response.")))
		data = encode(event)
	case "error", "response.error":
		c.failWith(data)
	default:
		if kind == "" && !blank(event["error"]) {
			c.failWith(data)
		}
		idle := kind == "response.in_progress" || kind == "response.queued" || string(event["delta"]) == `""`
		if idle || !strings.HasPrefix(kind, "response.") || strings.HasSuffix(kind, "alive") || strings.ContainsAny(kind, "\r\n") {
			return
		}
		delta := event.text("delta")
		c.written += len(delta)
		if c.output(); kind == "response.output_text.delta" {
			c.text.WriteString(delta)
		}
	}
	c.emit(kind, data)
}

func (*responsesReader) finish() {}

func (c *responsesReader) whole(response object) object {
	if response["output"].Kind() != '[' {
		return response
	}
	return c.conclude(response, "completed")
}

// conclude reads the finished response. Its own status counts for more than its event's name.
func (c *responsesReader) conclude(response object, announced string) object {
	if !blank(response["error"]) {
		c.failWith(response["error"])
	}
	switch status := cmp.Or(response.text("status"), announced); {
	case status == "incomplete" || announced == "incomplete":
		if c.stop(objectIn(response["incomplete_details"]).text("reason")); c.ending == complete {
			c.stop("length")
		}
	case announced != "completed":
		c.stop(announced)
	default:
		c.stop(status)
	}
	if c.fault != nil {
		return response
	}
	if output := objectsIn(response["output"]); len(output) > 0 {
		c.items = output
		final := listing{}
		for _, item := range output {
			c.nameCall(final, item)
		}
	}
	if c.text.Len() > 0 && !slices.ContainsFunc(c.items, holdsText) {
		part := object{"type": encode("output_text"), "text": encode(c.text.String()), "annotations": encode([]object{})}
		c.items = append(c.items, object{"type": encode("message"), "id": encode("msg_" + rand.Text()), "role": encode("assistant"), "content": encode([]object{part})})
	}
	var reasoning []object
	for _, item := range c.items {
		c.written = max(c.written, len(item["content"])+len(item["arguments"])) // Some servers stream no pieces.
		if holdsText(item) && item.text("status") == "incomplete" {
			c.stop("length")
		}
		for _, part := range objectsIn(item["content"]) {
			if part.text("type") == "refusal" {
				c.refuse(part.text("refusal"))
			}
		}
		switch {
		case item.text("type") != "reasoning":
			if reasoning != nil {
				c.thoughts, reasoning = append(c.thoughts, thought{Of: saidIn(item), Items: reasoning}), nil
			}
		case !blank(item["encrypted_content"]) || !blank(item["content"]): // An ID alone names nothing, since nothing is stored.
			delete(item, "status") // OpenAI writes it, but does not take it back.
			reasoning = append(reasoning, item)
		}
	}
	if response["output"] = encode(c.items); c.ending == truncated {
		response["status"], response["incomplete_details"] = encode("incomplete"), encode(object{"reason": encode("max_output_tokens")})
	}
	return response
}

func (c *responsesReader) nameCall(in listing, item object) {
	if kind := item.text("type"); kind == "function_call" || kind == "custom_tool_call" {
		item["call_id"] = encode(c.calls.forRuntime(in, item.text("call_id")))
	}
}

func holdsText(item object) bool {
	return item.text("type") == "message" && textOf(item["content"]) != ""
}

func saidIn(item object) digest {
	return digestOf(strings.TrimSpace(textOf(item["content"])), item.text("name"), canonical([]byte(item.text("arguments")+item.text("input"))))
}

// recallInItems puts reasoning back before the items that it led to.
func recallInItems(items []object, thoughts *recollection) []object {
	present := map[string]bool{}
	for _, item := range items {
		if item.text("type") == "reasoning" {
			present[item.text("id")+item.text("encrypted_content")] = true
		}
	}
	var all []object
	for _, item := range slices.Backward(items) {
		if all = append(all, item); !byModel(item) {
			continue
		}
		for _, kept := range slices.Backward(thoughts.take(saidIn(item)).Items) {
			if !present[kept.text("id")+kept.text("encrypted_content")] {
				all = append(all, kept)
			}
		}
	}
	slices.Reverse(all)
	return all
}
