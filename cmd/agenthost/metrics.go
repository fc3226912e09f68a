package main

import (
	"fmt"
	"log/slog"
	"net"

	"github.com/agenthost/agenthost/effects"
	"github.com/agenthost/agenthost/effects/observe/telemetry"
)

// serveMetrics listens at address, unless that is "", until stop is called.
func serveMetrics(address string, observer *telemetry.Telemetry, host *effects.Host, log *slog.Logger) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("AgentHost:MetricsAddress: %w", err)
	}
	log.Info("serving metrics", "address", listener.Addr().String())
	return observer.ServeMetrics(listener, host.Snapshot), nil
}
