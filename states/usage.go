package states

import (
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// UsageState is how far the cost of one model request has come.
type UsageState string

// The states of a usage record.
const (
	UsageMetered      UsageState = "metered"
	UsageReported     UsageState = "reported"
	UsageAcknowledged UsageState = "acknowledged"
	UsageUnsettled    UsageState = "unsettled"
)

type usageEvent string

// The money is spent, so these edges run even without authority.
var usageChart = fsm.MustChart(UsageMachine, UsageMetered, []fsm.Edge[UsageState, usageEvent, Command]{
	{From: from(UsageMetered), On: "report", To: UsageReported, Do: do{{ReportUsage}}, Settles: true},
	{From: from(UsageReported), On: "acknowledge", To: UsageAcknowledged, Do: do{{AcknowledgeUsage}}, Settles: true},
	{From: from(UsageMetered, UsageReported), On: "abandon", To: UsageUnsettled},
})

type usage struct {
	path[UsageState, usageEvent]
	counted bool
}

// ledger holds the usage that Events has not acknowledged.
type ledger struct {
	records []*usage
	// unsettled is why an owner refused a known cost. No turn runs after that.
	unsettled *wire.Error
}

func (l *ledger) open() bool { return len(l.records) > 0 }

func (l *ledger) step(h *Host) {
	l.records = slices.DeleteFunc(l.records, func(u *usage) bool {
		if h.shutdown.gaveUpOnUsage() && !u.atRest() {
			u.abort(h, errShuttingDown)
		}
		u.run(h, u.next)
		return u.caller == 0
	})
}

func (u *usage) next(h *Host) usageEvent {
	switch u.state() {
	case UsageAcknowledged:
		u.reply(h, nil)
	case UsageUnsettled:
		// Agentweaver's owners refuse a record without counts; that must not stop the host.
		if u.counted && h.ledger.unsettled == nil {
			h.ledger.unsettled = wire.Errorf(wire.CodeUsagePersistenceFailed, "an owner refused usage: %s", u.failure.Detail)
		}
		u.reply(h, u.failure)
	case UsageMetered:
		return pick[usageEvent](u.failure == nil, "report", "abandon")
	case UsageReported:
		return pick[usageEvent](u.failure == nil, "acknowledge", "abandon")
	}
	return ""
}
