package owners

import (
	"fmt"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// Authority is something that a host needs and can lose.
type Authority string

// What [Owners.Revoke] can take away.
const (
	Registration Authority = "registration" // it reads as revoked
	Lease        Authority = "lease"        // the placement reads as lost
	Observe      Authority = "observe"      // the grant is refused
	Model        Authority = "model"        // the grant is refused
	Skills       Authority = "skills"       // the content reads as changed
)

var lossCodes = map[Authority]wire.Code{
	Registration: wire.CodeRegistrationUnavailable,
	Lease:        wire.CodePlacementNotReady,
	Observe:      wire.CodeCredentialUnavailable,
	Model:        wire.CodeModelGrantStale,
	Skills:       wire.CodeSkillContentStale,
}

func (a Authority) refusal() error {
	return denied(lossCodes[a], "the host's "+string(a)+" authority has been revoked")
}

// Revoke takes an authority from the current host for good. From its return, that host can commit
// nothing but usage and the revocation of its observe grant. The next registered host starts whole.
func (o *Owners) Revoke(a Authority) error {
	if lossCodes[a] == "" {
		return fmt.Errorf("cannot revoke %q: choose registration, lease, observe, model or skills", a)
	}
	_, err := withHost(o, func(in instance) (struct{}, error) {
		in.revoke(a)
		o.save(in)
		return struct{}{}, nil
	})
	return err
}

// Outage makes an owner answer 503 from now on for a duration, in place of any earlier outage. It returns at once.
func (o *Owners) Outage(owner Owner, duration time.Duration) error {
	s := o.services[owner]
	if s == nil {
		return fmt.Errorf("there is no owner %q: choose orchestrator, environment, identity or events", owner)
	}
	s.downUntil.Store(new(time.Now().Add(duration)))
	return nil
}

func (s *service) down() bool {
	until := s.downUntil.Load()
	return until != nil && time.Now().Before(*until)
}

// CloseIdleConnections hangs up on callers that are between two calls.
func (o *Owners) CloseIdleConnections() {
	for _, s := range o.services {
		s.server.SetKeepAlivesEnabled(false)
		s.server.SetKeepAlivesEnabled(true)
	}
}
