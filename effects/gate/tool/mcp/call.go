package mcp

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// These bound one result. A provider takes an image of 5 MB in base64.
const (
	maxTextBytes  = 1 << 20
	maxImageBytes = 3 << 20
	maxImages     = 8
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// Result is what a call gives the model.
type Result struct {
	Text   string
	Images []Image
	Failed bool
	// Notice, if set, is for the person.
	Notice string
}

// Image is a picture of one of the types that providers take.
type Image struct {
	MediaType string
	Data      []byte
}

// Call sends the call once, if the server still defines the tool as it was offered. When ctx ends, the server is told to stop.
func (t Tool) Call(ctx context.Context, arguments any) Result {
	s := t.server
	select {
	case s.calls <- struct{}{}:
		defer func() { <-s.calls }()
	case <-ctx.Done():
		return Result{Failed: true, Text: "The call was cancelled before it was sent."}
	}
	now := s.await(ctx)
	if now.link == nil || now.link.Err() != nil || now.link.changes.Load() != now.changes {
		now = s.refresh(ctx)
	}
	if now.link == nil {
		text := fmt.Sprintf("The MCP server %s %s, so the call was not sent.", s.name, now.condition())
		return Result{Failed: true, Text: text, Notice: text + " " + s.why(now)}
	}
	if !slices.ContainsFunc(now.tools, t.is) {
		text := fmt.Sprintf("The MCP server %s has changed or removed %s, so the call was not sent.", s.name, t.Name)
		return Result{Failed: true, Text: text, Notice: text + " To see a change and accept it, run `agentctl mcp`."}
	}
	// Even a call that found its server ready may have waited: the runtime holds it until its whole batch is decided.
	if err := s.turn.Load().Recheck(ctx); err != nil {
		return Result{Failed: true, Text: "The call was not sent: " + err.Error()}
	}
	answer, err := within(ctx, s.callTimeout, func(ctx context.Context) (*sdk.CallToolResult, error) {
		return now.link.session.CallTool(ctx, &sdk.CallToolParams{Name: t.ownName, Arguments: arguments})
	})
	if err != nil {
		return s.failed(ctx, now, err)
	}
	result := resultOf(answer)
	if result.Failed {
		result.Text = s.secrets.redact(result.Text)
		if advice := s.secrets.redact(now.link.peer.advice(result.Text)); advice != "" {
			result.Notice = fmt.Sprintf("The MCP server %s failed a call. %s", s.name, advice)
			result.Text += "\n\n" + result.Notice
		}
	}
	if len(result.Text) > maxTextBytes {
		result.Text = fmt.Sprintf("[The result had %d bytes. These are the first %d.]\n%s", len(result.Text), maxTextBytes, head(result.Text, maxTextBytes))
	}
	return result
}

// failed explains a call that has no result.
func (s *server) failed(ctx context.Context, at *standing, err error) Result {
	if refusal := refusalIn(err); refusal != nil {
		return Result{Failed: true, Text: "The server refused the call: " + s.explain(refusal)}
	}
	at.link.abandoned.Store(new(time.Now()))
	const text = "The MCP server %s gave no result, so the call may or may not have taken effect. It was not repeated. Reason: %s"
	result := Result{Failed: true, Text: fmt.Sprintf(text, s.name, s.explain(err))}
	if isHangUp(err) {
		// The machine is about to learn why, and that is for the person.
		select {
		case <-at.over:
			err = cmp.Or(s.standing.Load().failure, err)
		case <-time.After(shortWait):
		case <-ctx.Done():
		}
	}
	if ctx.Err() == nil {
		result.Notice = fmt.Sprintf(text, s.name, s.explain(err))
	}
	return result
}

func resultOf(answer *sdk.CallToolResult) (r Result) {
	if answer.NeedsInput() {
		return Result{Failed: true, Text: "The server asks for input, which the host does not give."}
	}
	var parts []string
	size := 0
	binary := func(kind string, data []byte) {
		// A provider refuses the whole request over an image that is not what it is said to be.
		found := http.DetectContentType(data)
		if slices.Contains(imageTypes, found) && len(r.Images) < maxImages && size+len(data) <= maxImageBytes {
			r.Images, size = append(r.Images, Image{found, data}), size+len(data)
		} else {
			parts = append(parts, fmt.Sprintf("[%d bytes of %.60q were left out]", len(data), kind))
		}
	}
	for _, content := range answer.Content {
		switch content := content.(type) {
		case *sdk.TextContent:
			parts = append(parts, content.Text)
		case *sdk.ImageContent:
			binary(content.MIMEType, content.Data)
		case *sdk.AudioContent:
			binary(content.MIMEType, content.Data)
		case *sdk.ResourceLink:
			parts = append(parts, fmt.Sprintf("[%s](%s) %s", content.Name, content.URI, content.Description))
		case *sdk.EmbeddedResource:
			if resource := cmp.Or(content.Resource, &sdk.ResourceContents{}); resource.Blob != nil {
				binary(resource.MIMEType, resource.Blob)
			} else {
				parts = append(parts, resource.URI+":\n"+resource.Text)
			}
		}
	}
	if parts == nil && answer.StructuredContent != nil {
		parts = []string{encode(answer.StructuredContent)}
	}
	r.Text, r.Failed = cmp.Or(strings.Join(parts, "\n"), "[The result has no text.]"), answer.IsError
	return r
}

// head returns at most the first limit bytes of text, as valid UTF-8.
func head(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
