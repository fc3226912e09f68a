package owners

import (
	"fmt"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// Authority is something that a host needs and can lose.
type Authority string

// What [Session.Revoke] can take away.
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
func (s Session) Revoke(a Authority) error {
	if lossCodes[a] == "" {
		return fmt.Errorf("cannot revoke %q: choose registration, lease, observe, model or skills", a)
	}
	_, err := withHost(s, func(tx *Tx, in *instance) (*instance, error) {
		if a == Skills {
			notice := wire.Skill{SkillID: uuid.NewString(), Revision: 1, Name: "revoked", Instructions: "The skills were revoked."}
			notice.ContentDigest = notice.Digest()
			tx.assignSkills(in, []wire.Skill{notice})
		}
		in.revoke(a)
		tx.save(in)
		return in, nil
	})
	return err
}

// ChangeRegistration gives the current host's registration its next revision, with a changed binding.
// That host agreed to the old one, so from now on it can only settle, as after [Session.Revoke].
func (s Session) ChangeRegistration(change func(*wire.Binding)) (wire.Registration, error) {
	return withHost(s, func(tx *Tx, in *instance) (wire.Registration, error) {
		// A second reading shares no pointer with the registration that was delivered.
		other, found := sessions.get(tx, uuid.Nil)
		if !found {
			return wire.Registration{}, ErrNoSession
		}
		in.Changed = new(other.Host.published())
		in.Changed.Revision++
		change(&in.Changed.Binding)
		tx.save(in)
		return *in.Changed, in.Changed.Validate()
	})
}

// Retire shuts out the current host, if there is one, without registering another.
func (s Session) Retire() error {
	return s.change(func(tx *Tx) error {
		tx.retire()
		return nil
	})
}
