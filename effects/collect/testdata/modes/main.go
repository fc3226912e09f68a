// Command modes runs the trusted modes and nothing else, for their tests.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/agenthost/agenthost/effects/collect"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	status := collect.Run(ctx, os.Args[1:], os.Getenv, os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}
