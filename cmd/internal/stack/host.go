package stack

import (
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/cmd/internal/orchestrate/process"
	"github.com/agenthost/agenthost/cmd/internal/owners"
)

// Host is one agenthost, and the process that it is.
type Host struct {
	*orchestrate.Host
	*process.Process
	caFile string
}

func (s *Stack) local(h *orchestrate.Host, err error) (*Host, error) {
	if h == nil {
		return nil, err
	}
	return &Host{h, h.Sandbox.(*process.Process), s.Owners.CAFile()}, nil
}

// Spawn is [orchestrate.Session.Spawn].
func (s *Stack) Spawn() (*Host, error) { return s.local(s.Session.Spawn()) }

// Host is [orchestrate.Session.Host].
func (s *Stack) Host() *Host {
	h, _ := s.local(s.Session.Host(), nil)
	return h
}

func (s *Stack) serving() (*Host, error) { return s.local(s.Serving()) }

// Revoke takes an authority from the current host for good. Supervise does not replace that host.
func (s *Stack) Revoke(authority owners.Authority) error {
	if _, err := s.Serving(); err != nil {
		return err
	}
	return s.Owners.Revoke(authority)
}

// announce publishes the current endpoint. A host is none the worse for a failure, so that is only tried again.
func (s *Stack) announce() {
	publish := func() error {
		s.announcing.Lock()
		defer s.announcing.Unlock()
		if e, err := s.Endpoint(); err == nil && s.life.Err() == nil && s.options.OnEndpoint != nil {
			return s.options.OnEndpoint(e)
		}
		return nil
	}
	if err := publish(); err != nil {
		s.report("The host serves, but its address cannot be published yet: %v", err)
		go backoff.Retry(publish, backoff.WithContext(backoff.NewConstantBackOff(time.Second), s.life)) //nolint:errcheck // It ends with the stack.
	}
}
