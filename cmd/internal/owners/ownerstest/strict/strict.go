// Package strict stands in for Agentweaver's own owners in tests. [Upstream.Serve] is a layer in front of
// the embedded owners, which keep the state; [Host] is the half of the owners that calls a host.
//
// It is written from the server code of sabbour/agentweaver, and shares no type, hash or derived ID with
// the host. Each rule names the file and the method that it stands for.
//
// It relays the placement, the journal, the cost preflight and the credit denials with no rule of its own,
// and prices nothing. It does not try owners from before reasoning efforts, the limit of 512 requests,
// providers resolved at run time, readiness evidence, or the denials of turn and tool limits.
package strict

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
)

// Revision is a state of Agentweaver's source.
type Revision string

// The revisions. docs/owners.md names their commits.
const (
	// Earlier sends a bare message, and knows no receipt in the reply.
	Earlier Revision = "earlier"
	// Later adds childDispatch, the completion receipts, replacement recovery and Guardrails.
	Later Revision = "later"
)

// Upstream is the four owners of one session. It is safe for concurrent use.
type Upstream struct {
	revision Revision
	model    Model
	routes   *http.ServeMux
	// bindings has the JSON of each material's binding, from the embedded owners' form to upstream's.
	bindings sync.Map

	// mu is held for the whole of a host's call, as Orchestrator's lock on a runtime is.
	mu         sync.Mutex
	current    runtime
	operations map[uuid.UUID]string // each of Identity's, and the request that it was for
	dispatches map[uuid.UUID]*dispatch
	usage      map[uuid.UUID]*usageRecord // by receipt
	material   map[uuid.UUID]ack
	// lifecycle is the suspend or the step of a resume that Orchestrator is at, as it was sent.
	lifecycle string
	refusals  []error
}

// runtime is what the owners know of the registered host.
type runtime struct {
	registration registration
	delivery     uuid.UUID // the operation that the host has yet to acknowledge
	observe      grant
	source       facts
}

// New returns owners of a revision, whose settings have this one model.
func New(revision Revision, model Model) *Upstream {
	u := &Upstream{
		revision: revision, model: model, operations: map[uuid.UUID]string{},
		dispatches: map[uuid.UUID]*dispatch{}, usage: map[uuid.UUID]*usageRecord{}, material: map[uuid.UUID]ack{},
	}
	u.routes = u.newRoutes()
	return u
}

// Refusals returns the calls of a host that broke a rule since it was last called. A host may go on after one.
func (u *Upstream) Refusals() (refusals []error) {
	u.locked(func() { refusals, u.refusals = u.refusals, nil })
	return refusals
}

func (u *Upstream) locked(do func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	do()
}

// Refusal is a rule of upstream's that does not hold.
type Refusal struct {
	Code   string // upstream's own
	Source string // its file and method
	Broken []string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s (%s) needs: %s", r.Code, r.Source, strings.Join(r.Broken, "; "))
}

// status is as in RuntimeUsageSourceEndpoints.cs ExecuteAsync. Identity has no 409.
func (r *Refusal) status() int {
	switch r.Code {
	case unreadable:
		return http.StatusBadRequest
	case "runtime_native_turn_indeterminate":
		return http.StatusConflict
	}
	return http.StatusForbidden
}

// holds says, for each condition of a rule, whether it is met.
type holds map[string]bool

// require is one rule.
func require(source, code string, conditions holds) error {
	var broken []string
	for condition, met := range conditions {
		if !met {
			broken = append(broken, condition)
		}
	}
	if broken == nil {
		return nil
	}
	slices.Sort(broken)
	return &Refusal{code, source, broken}
}

// requireCurrent refuses every host but the one that was registered last.
func (u *Upstream) requireCurrent(instance uuid.UUID, then ...error) error {
	return cmp.Or(require("RuntimeGrantAuthority.cs RequireCurrentAsync", "runtime_registration_unavailable", holds{
		"the current instance": instance == u.current.registration.RuntimeInstanceID,
	}), cmp.Or(then...))
}
