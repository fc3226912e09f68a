package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/agenthost/agenthost/cmd/internal/stack"
)

// route is one way of giving a host a turn.
type route struct {
	name string
	to   func(*stack.Stack) sender
}

var routes = []route{
	{"Agentweaver route", toHost},
	{"A2A REST", func(s *stack.Stack) sender { return overA2A(rest(s), bearer(s)) }},
	{"A2A JSON-RPC", func(s *stack.Stack) sender {
		return overA2A(a2aclient.NewJSONRPCTransport(s.Host().URL+"/a2a/jsonrpc", web(s)), bearer(s))
	}},
	{"A2A stream", func(s *stack.Stack) sender { return overStream(rest(s), bearer(s)) }},
}

func toHost(s *stack.Stack) sender {
	return func(ctx context.Context, prompt string) (string, error) {
		return s.Send(ctx, stack.Message{Text: prompt})
	}
}

func web(s *stack.Stack) *http.Client { return &http.Client{Transport: s.Host().Client().Transport} }

func rest(s *stack.Stack) a2aclient.Transport {
	return a2aclient.NewRESTTransport(&url.URL{Scheme: "https", Host: strings.TrimPrefix(s.Host().URL, "https://"), Path: "/a2a"}, web(s))
}

func bearer(s *stack.Stack) a2aclient.ServiceParams {
	return a2aclient.ServiceParams{"Authorization": {"Bearer " + s.Host().Endpoint().Token.Reveal()}, a2a.SvcParamVersion: {string(a2a.Version)}}
}

func message(prompt string) *a2a.SendMessageRequest {
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(prompt))}
}

func overA2A(transport a2aclient.Transport, header a2aclient.ServiceParams) sender {
	return func(ctx context.Context, prompt string) (string, error) {
		result, err := transport.SendMessage(ctx, header, message(prompt))
		if err != nil {
			return "", err
		}
		if reply, ok := result.(*a2a.Message); ok {
			return reply.Parts[0].Text(), nil
		}
		if task, ok := result.(*a2a.Task); ok && task.Status.State == a2a.TaskStateCompleted {
			return task.Artifacts[0].Parts[0].Text(), nil
		}
		return "", fmt.Errorf("the task did not complete: %+v", result)
	}
}

func overStream(transport a2aclient.Transport, header a2aclient.ServiceParams) sender {
	return func(ctx context.Context, prompt string) (string, error) {
		var answer strings.Builder
		var status a2a.TaskStatus
		for event, err := range transport.SendStreamingMessage(ctx, header, message(prompt)) {
			if err != nil {
				return "", err
			}
			switch event := event.(type) {
			case *a2a.TaskStatusUpdateEvent:
				status = event.Status
			case *a2a.TaskArtifactUpdateEvent:
				if !event.Append {
					answer.Reset()
				}
				for _, part := range event.Artifact.Parts {
					answer.WriteString(part.Text())
				}
			}
		}
		if status.State != a2a.TaskStateCompleted {
			return "", fmt.Errorf("the stream ended in %s", status.State)
		}
		return answer.String(), nil
	}
}
