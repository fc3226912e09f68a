package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
)

type devCmd struct {
	stackFlags
}

func (*devCmd) Help() string {
	return `A host that dies is replaced, and the conversation goes on. Whenever one becomes ready, DIR/dev.json gets
its url, caFile, token, hostPid, contextId and proof, for curl and other clients.

Example, in two terminals:

	agentctl dev --dir /tmp/demo
	agentctl send --dir /tmp/demo "run: ls"

The same message on Agentweaver's route:

	dev=/tmp/demo/dev.json
	jq --arg id "$(cat /proc/sys/kernel/random/uuid)" '{message: {
	    kind: "message", messageId: $id, contextId, role: "user",
	    parts: [{kind: "text", text: "run: ls"}],
	    metadata: {runtime: .proof, deliveryMode: "enqueue"}}}' $dev |
	curl --cacert "$(jq -r .caFile $dev)" --json @- \
	    -H "Authorization: Bearer $(jq -r .token $dev)" \
	    "$(jq -r .url $dev)/runtime/v1/a2a/message:send"`
}

func (c *devCmd) Run(ctx context.Context, out *console) error {
	options, err := c.options(out)
	if err != nil {
		return err
	}
	dir, err := c.dir()
	if err != nil {
		return err
	}
	// Output that nobody reads any more must not end the session. Hosts would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	options.OnEndpoint = publisher(out, dir)
	return withStack(ctx, out, options, func(s *stack.Stack) error {
		defer os.Remove(dir.DevFile())
		defer s.LinkDevFile()()
		switch err := startHost(ctx, out, s); {
		case wire.CodeOf(err) == wire.CodeSessionSuspended:
			out.note("The session is suspended. The owners are up; `agentctl resume` continues it.")
		case err != nil && ctx.Err() == nil:
			return err
		}
		s.Supervise(ctx)
		return nil
	})
}

// publisher returns the function that keeps dev.json current.
func publisher(out *console, dir stack.Dir) func(stack.Endpoint) error {
	return func(e stack.Endpoint) error {
		err := stack.Publish(dir.DevFile(), e, jsontext.WithIndent("  "))
		if err == nil {
			out.note("Host %d is ready at %s under fence %d.\n  clients: %s\n  log:     %s",
				e.HostPID, e.URL, e.Proof.Registration.Binding.ExecutionFence, dir.DevFile(), dir.HostLog())
		}
		return err
	}
}
