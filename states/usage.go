package states

import "github.com/agenthost/agenthost/fsm"

// UsageMachine has an instance for each model request that left the host.
const UsageMachine fsm.Name = "usage"

// UsageState is how far the cost of one model request has come.
type UsageState string

type usageEvent string

// The states and events of a usage record.
const (
	UsageMetered      UsageState = "metered"
	UsageReported     UsageState = "reported"
	UsageAcknowledged UsageState = "acknowledged"
	UsageUnsettled    UsageState = "unsettled"

	usageReport      usageEvent = "report"
	usageAcknowledge usageEvent = "acknowledge"
	usageBlock       usageEvent = "block"
	usageAbandon     usageEvent = "abandon"
)

// The commands of a usage record.
var (
	ReportUsage      = call("report usage", 0, orchestrator)
	AcknowledgeUsage = call("acknowledge usage", 0, events)
)

var (
	// Agentweaver's owners refuse a record without counts; that must not stop the host.
	costKnown   = fsm.FailedAnd(whenIt("the provider gave its cost", func(u *usage) bool { return u.counted }))
	blockLedger = act("block the ledger", func(h *Host, u *usage) {
		if l := h.ledger(); l.Stays(LedgerOpen) {
			l.reason = u.Failure().Detail
			l.Tell(ledgerBlock)
		}
	})
)

// The money is spent, so these edges run even without authority.
var usageChart = fsm.MustChart[usage](fsm.Spec[UsageState, usageEvent]{
	Name: UsageMachine, Purpose: "Gets the cost of one model request acknowledged.",
	Many: true, Parent: fsm.Within(LedgerMachine, errShuttingDown, LedgerOpen, LedgerBlocked),
	Edges: []fsm.Edge[UsageState, usageEvent]{
		{From: from(UsageMetered), On: usageReport, To: UsageReported, Do: do{{ReportUsage}}, Class: fsm.Settling, Patience: Lasting},
		{From: from(UsageReported), On: usageAcknowledge, To: UsageAcknowledged, Do: do{{AcknowledgeUsage}}, Class: fsm.Settling, Patience: Lasting},

		{From: from(UsageMetered, UsageReported), On: usageBlock, To: UsageUnsettled, When: costKnown, Do: do{{blockLedger}}},
		{From: from(UsageMetered, UsageReported), On: usageAbandon, To: UsageUnsettled, When: fsm.Failed},
	},
})

type usage struct {
	fsm.Machine[UsageState, usageEvent]
	counted bool
}
