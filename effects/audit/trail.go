// Package audit keeps the record of each tool call and connection: in Events,
// where that has the route for it, and in a log, where the operator asks for one.
package audit

import (
	"context"
	"errors"
	"os"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/spec/wire"
)

// Trail is where one host's records go.
type Trail struct {
	Authority *authority.Authority
	// Log may be nil.
	Log *Log
}

func (t Trail) write(ctx context.Context, record wire.CallRecord, input []byte) error {
	if err := t.Authority.Owners.Events.RecordCall(ctx, t.Authority.Scope(), record, input); err != nil || t.Log == nil {
		return err
	}
	return t.Log.write(ctx, logLine{Version: logVersion, Session: t.Authority.Registration.Binding.SessionID, AuditEntry: wire.AuditEntry{CallRecord: record, Input: input}})
}

// Stdout is the name of the log that goes to standard output.
const Stdout = "stdout"

const logVersion = 1

type logLine struct {
	Version int    `json:"auditVersion"`
	Session string `json:"sessionId"`
	wire.AuditEntry
}

// Log has a line of JSON for each version of each record.
type Log struct {
	file *os.File
	// free holds a token while no write is under way.
	free chan struct{}
}

// OpenLog appends to a file, each line on disk before it counts, or else writes to [Stdout].
func OpenLog(name string) (_ *Log, err error) {
	log := &Log{file: os.Stdout, free: make(chan struct{}, 1)}
	log.free <- struct{}{}
	if name != Stdout {
		log.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_SYNC, 0o600)
	}
	return log, err
}

// write gives up when ctx ends, so that a pipe which nobody reads cannot keep a turn from being canceled.
func (l *Log) write(ctx context.Context, line logLine) error {
	text, err := wire.Encode(line)
	if err != nil {
		return err
	}
	select {
	case <-l.free:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	written := make(chan error, 1)
	go func() {
		_, err := l.file.Write(append(text, '\n'))
		l.free <- struct{}{}
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return wire.Errorf(wire.CodeAuditUnavailable, "write the audit log: %w", errors.Unwrap(err))
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
