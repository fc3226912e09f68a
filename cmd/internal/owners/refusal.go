package owners

import (
	"errors"

	"github.com/agenthost/agenthost/spec/wire"
)

// Refusal is a rule's verdict against a request.
type Refusal struct {
	Kind   RefusalKind
	Code   wire.Code
	Detail string // never a prompt or a credential
}

// RefusalKind is what is wrong with a request.
type RefusalKind int

// The kinds of refusal.
const (
	Invalid  RefusalKind = iota // it is malformed
	Denied                      // the caller may not
	Conflict                    // it contradicts what is recorded
	NotFound                    // it names no record
)

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Detail }

func invalid(detail string) error { return &Refusal{Invalid, wire.CodeRequestInvalid, detail} }

func denied(code wire.Code, detail string) error { return &Refusal{Denied, code, detail} }

func conflict(code wire.Code, detail string) error { return &Refusal{Conflict, code, detail} }

// The code is the owners' own: a host reads this reply as "absent", and passes no code on.
func notFound(detail string) error { return &Refusal{NotFound, "runtime_record_not_found", detail} }

// ErrNoSession means that a session does not exist, or is another actor's.
var ErrNoSession = denied(wire.CodeOwnerDenied, "the actor has no such session")

// Calls that come at the wrong point in a session's life.
var (
	ErrNoHost       = errors.New("no host is registered")
	ErrNotActivated = errors.New("the host has not been activated")
	ErrSuspended    = errors.New("the session is suspended: resume it, or give the suspension up")
	ErrNotSuspended = errors.New("the session is not suspended")
)
