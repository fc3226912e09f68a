package states

import (
	"iter"
	"math/bits"
)

// Command is an effect that an edge asks the runner for.
type Command uint8

// The commands. Their traits, below, decide where authority checks go.
const (
	// Check reads every authority that applies, concurrently.
	Check Command = iota
	// CheckCaller asks Orchestrator whether the caller's own bearer may act.
	CheckCaller
	// Backoff pauses before a retry, or fails once the deadline has passed.
	Backoff
	// Answer gives the caller its result: an answer, a receipt or a permit.
	Answer

	VerifyDelivery
	MatchActivation
	ReadSkills
	ReadConfiguration
	ConsumeProof
	ExchangeProof
	GrantModel
	RedeemCredential
	ReadHistory
	OpenSession
	RegisterSource
	CheckPricing
	StoreConfiguration
	WatchSession
	CloseSession
	RevokeGrant

	Probe
	RecallAnswer
	RecordGuard
	RecordZeroProof
	RecordNoSend
	AuthorizeTurn
	BeginTurn
	VerifyTurn
	StorePrompt
	SendPrompt
	RecordEvidence
	StoreAnswer
	StoreCache
	AccountTurn
	DeclareComplete

	AuthorizeTool
	VerifyTool
	ReportUsage
	AcknowledgeUsage

	Fetch
	RotateGrant
	Steer
	ConfirmSuspend
	FlushWorkspace
	HashWorkspace

	AwaitPoll
	AwaitRenewal
	AwaitUsage
	AwaitLedgerRoom
	AwaitSession
	AwaitCredential
	AwaitApproval
	AwaitDrain
	SettleUsage
	SettleTurns

	commandCount
)

type trait uint8

const (
	// protected commands start only in the step in which a check passed.
	protected trait = 1 << iota
	// read commands change nothing. Beside a check, they count as part of it.
	read
	// wait commands end when a condition of the core holds; the job is only their deadline.
	wait
	// optional commands may fail without failing their edge.
	optional
	// acquiring commands are never stopped: the reply holds a secret that is given once.
	acquiring
	// once commands are never retried.
	once
)

var commands = [commandCount]struct {
	name   string
	traits trait
}{
	Check:       {"check", read},
	CheckCaller: {"check caller", read},
	Backoff:     {"backoff", once},
	Answer:      {"answer", protected},

	VerifyDelivery:     {"verify delivery", read},
	MatchActivation:    {"match activation", read},
	ReadSkills:         {"read skills", read},
	ReadConfiguration:  {"read configuration", read},
	ConsumeProof:       {"consume proof", protected},
	ExchangeProof:      {"exchange proof", protected | acquiring},
	GrantModel:         {"grant model", protected},
	RedeemCredential:   {"redeem credential", protected},
	ReadHistory:        {"read history", 0},
	OpenSession:        {"open session", protected | once},
	RegisterSource:     {"register source", 0},
	CheckPricing:       {"check pricing", 0},
	StoreConfiguration: {"store configuration", protected},
	WatchSession:       {"watch session", optional},
	CloseSession:       {"close session", optional},
	RevokeGrant:        {"revoke grant", optional},

	Probe:           {"probe", read},
	RecallAnswer:    {"recall answer", 0},
	RecordGuard:     {"record guard", protected},
	RecordZeroProof: {"record zero proof", 0},
	RecordNoSend:    {"record no-send", protected},
	AuthorizeTurn:   {"authorize turn", 0},
	BeginTurn:       {"begin turn", 0},
	VerifyTurn:      {"verify turn", read},
	StorePrompt:     {"store prompt", protected},
	SendPrompt:      {"send prompt", protected | once},
	RecordEvidence:  {"record evidence", 0},
	StoreAnswer:     {"store answer", protected},
	StoreCache:      {"store cache", protected},
	AccountTurn:     {"account turn", 0},
	DeclareComplete: {"declare complete", 0},

	AuthorizeTool:    {"authorize tool", 0},
	VerifyTool:       {"verify tool", read},
	ReportUsage:      {"report usage", 0},
	AcknowledgeUsage: {"acknowledge usage", 0},

	Fetch:          {"fetch", 0},
	RotateGrant:    {"rotate grant", protected | acquiring},
	Steer:          {"steer", protected},
	ConfirmSuspend: {"confirm suspend", read},
	FlushWorkspace: {"flush workspace", protected},
	HashWorkspace:  {"hash workspace", protected},

	AwaitPoll:       {"await poll", 0},
	AwaitRenewal:    {"await renewal", 0},
	AwaitUsage:      {"await usage", wait},
	AwaitLedgerRoom: {"await ledger room", wait},
	AwaitSession:    {"await session", wait},
	AwaitCredential: {"await credential", wait},
	AwaitApproval:   {"await approval", wait},
	AwaitDrain:      {"await drain", wait},
	SettleUsage:     {"settle usage", wait | optional},
	SettleTurns:     {"settle turns", wait | optional},
}

func (c Command) String() string { return commands[c].name }

// Protected reports whether the command needs a fresh authority check.
func (c Command) Protected() bool { return c.is(protected) }

// Waits reports whether the command's job is only the deadline of a wait that the core ends.
func (c Command) Waits() bool { return c.is(wait) }

func (c Command) is(t trait) bool { return commands[c].traits&t != 0 }

// commandSet has a bit for each command.
type commandSet uint64

var (
	protectedCommands = withTrait(protected)
	readCommands      = withTrait(read)
	waitCommands      = withTrait(wait)
	acquiringCommands = withTrait(acquiring)
	optionalCommands  = withTrait(optional)
)

func withTrait(t trait) (set commandSet) {
	for c := range commandCount {
		if c.is(t) {
			set |= setOf(c)
		}
	}
	return set
}

func setOf(list ...Command) (set commandSet) {
	for _, c := range list {
		set |= 1 << c
	}
	return set
}

func (s commandSet) has(c Command) bool { return s&(1<<c) != 0 }

func (s commandSet) all() iter.Seq[Command] {
	return func(yield func(Command) bool) {
		for s != 0 && yield(Command(bits.TrailingZeros64(uint64(s)))) {
			s &= s - 1
		}
	}
}

// do is an edge's stages, in order. The commands of one stage run concurrently.
type do = [][]Command

func from[S ~string](states ...S) []S { return states }
