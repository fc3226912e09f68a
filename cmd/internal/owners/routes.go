package owners

import (
	"net/http"

	"github.com/agenthost/agenthost/spec/wire"
)

// routes lists what an owner serves. A durable handler runs as one step of the store;
// any other reads the current view, or takes its own step after the work that needs no lock.
func (o *Owners) routes(owner Owner) []route {
	const get, post = http.MethodGet, http.MethodPost
	s := o.store
	switch owner {
	case Orchestrator:
		return []route{
			{get, wire.PatternRegistration, authenticated, o.readRegistration},
			{get, wire.PatternSkills, authenticated, o.readSkills},
			{post, wire.PatternSource, authenticated, durable(s, o.registerSource)},
			{post, wire.PathAuthorize, authenticated, durable(s, o.authorize)},
			{post, wire.PathVerifyAction, authenticated, durable(s, o.verifyAction)},
			{post, wire.PathUsage, settling, durable(s, o.recordUsage)},
			{post, wire.PathTurnBegin, authenticated, exchange(o.begin)},
			{post, wire.PathTurnObservation, authenticated, durable(s, o.observeTurn)},
			{post, wire.PathTurnAccounting, authenticated, durable(s, o.account)},
			{post, wire.PathTurnComplete, authenticated, durable(s, o.declareComplete)},
			{post, wire.PathTurnCompletion, authenticated, durable(s, o.readCompletion)},
			{post, wire.PathGuardRecord, authenticated, durable(s, o.recordGuard)},
			{post, wire.PathZeroProof, authenticated, durable(s, o.recordZeroProof)},
			{post, wire.PathGuardLookup, authenticated, durable(s, o.readGuard)},
			{post, wire.PathNoSend, authenticated, durable(s, o.recordNoSend)},
			{post, wire.PathDenialLookup, authenticated, durable(s, o.readDenial)},
			{post, wire.PathSuspendCurrent, authenticated, exchange(o.echoSuspend)},
			{post, wire.PathResumeCurrent, authenticated, exchange(o.echoResume)},
			{post, wire.PathBootstrapCurrent, authenticated, exchange(o.echoBootstrap)},
		}
	case Environment:
		return []route{{get, wire.PatternPlacement, authenticated, o.readPlacement}}
	case Identity:
		return []route{
			{get, PathDiscovery, anonymous, o.issuer.discovery},
			{get, PathKeys, anonymous, o.issuer.keys},
			{post, wire.PathVerifyPending, authenticated, exchange(o.verifyPending)},
			{post, wire.PathConsume, authenticated, durable(s, o.consume)},
			{post, wire.PathExchange, authenticated, durable(s, o.exchangeGrant)},
			{post, wire.PathSourceVerify, authenticated, decoded(o.verifySource)},
			{post, wire.PathSourceRotate, authenticated, durable(s, o.rotate)},
			{post, wire.PathSourceRevoke, settling, durable(s, o.revokeSource)},
			{post, wire.PathModelGrant, authenticated, durable(s, o.grantModel)},
			{post, wire.PathModelRedeem, authenticated, exchange(o.redeemModel)},
			{post, wire.PathModelVerify, authenticated, decoded(o.verifyModel)},
		}
	default:
		return []route{
			{post, wire.PatternMaterial, authenticated, exchange(o.writeMaterial)},
			{post, wire.PatternConfiguration, authenticated, exchange(o.writeMaterial)},
			{get, wire.PatternMaterialRead, authenticated, o.readMaterial},
			{get, wire.PatternJournal, authenticated, o.readJournal},
			{post, wire.PatternUsageAck, settling, durable(s, o.acknowledgeUsage)},
			{post, wire.PatternPreflight, authenticated, exchange(o.preflight)},
			{post, wire.PathResumeConfiguration, authenticated, exchange(o.readResumeConfiguration)},
		}
	}
}
