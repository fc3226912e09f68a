package harness

import (
	"errors"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
)

// Begin sends a message to the current host. Its outcome arrives on the channel.
func (s *Stack) Begin(m stack.Message) <-chan error {
	host := s.Host()
	return Background(func() error {
		_, err := host.Send(s.t.Context(), m)
		return err
	})
}

// Background starts work, whose outcome arrives on the channel.
func Background(work func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return done
}

// Refused requires a refusal with this code, and returns it.
func Refused(t testing.TB, err error, code wire.Code) wire.Error {
	t.Helper()
	refusal, ok := errors.AsType[*wire.Error](err)
	if !ok || refusal.Code != code {
		t.Fatalf("got %v, want %s", err, code)
	}
	return *refusal
}
