package orchestrate

import (
	"context"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// failing gives each view the next of its errors.
type failing struct {
	store.Store
	errs []error
}

func (f *failing) View(context.Context, uuid.UUID, func(store.Tx) error) (err error) {
	err, f.errs = f.errs[0], f.errs[1:]
	return err
}

func TestARefreshOutlastsAnOutageOfTheStoreAndNotItsClaim(t *testing.T) {
	rules := &owners.Owners{Store: &failing{errs: []error{errFault, errFault, owners.ErrNotKeeper}}}
	h := &Host{session: New(t.Context(), Options{Owners: rules.Session(t.Context(), uuid.New())})}
	h.credentials.Store(&credentials{expiresAt: time.Now().Add(time.Hour)})
	must.Equal(t, "why it gives up", h.Refresh(t.Context()), owners.ErrNotKeeper)
}
