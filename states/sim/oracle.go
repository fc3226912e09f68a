package sim

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// oracle judges the core from outside. It is shown the inputs, and the jobs
// and replies that come out: no transition, view or trait of a command. This
// file keeps its memory; the rules are in invariants.go.
type oracle struct {
	setup setup
	// fates outlive the process.
	fates [messageCount]fate
	process
	violation error
}

// fate is what has happened to one message ID.
type fate struct {
	// sent is empty until a send has started.
	sent wire.Sent
	// settled is set once the answer and its accounting are acknowledged.
	settled bool
	// requests counts the model requests that left under a budget.
	requests uint8
}

// process is what the oracle knows of the running host.
type process struct {
	// requests have no reply yet, and jobs are out. Both are sorted.
	requests []openRequest
	jobs     []outJob
	// turns are the requests whose message is being worked on, in order of arrival.
	turns []states.RequestID
	// fresh is the job whose return ended a passing check in this very step.
	fresh fsm.Job
	// hungUp is the request that was withdrawn in this very step.
	hungUp states.RequestID

	// held has the command that acquired each thing that is not yet released.
	held tally
	// These have a bit for each message. An ended one was canceled, or shown to a client as failed; a stored one has its answer in Events.
	probed, ended, stored uint8
	// callIDs has a bit for each tool call ID that was admitted in this send.
	callIDs uint8
	// always is set once a person has said so of the first destination, and never while their no to it lasts.
	always, never bool

	// once has the commands that a replay may rely on, since an earlier request did them.
	once tally
	// rotatedBy is the last refresh that took effect.
	rotatedBy states.RequestID
	// checkpointed is the turn whose checkpoint is durable, until its changes are.
	checkpointed states.RequestID

	// doomed is a host that has lost a secret, and must exit.
	ready, denied, terminated, doomed, suspended bool
	// unsettled is a known cost that an owner refused; tainted, a session that can take no further send.
	unsettled, tainted bool
	// accounted is set while the last turn to be begun has been accounted for.
	accounted bool
}

type openRequest struct {
	id   states.RequestID
	kind states.Kind
	// done are its jobs that succeeded, as far as a rule asks about them.
	done  tally
	stage stage
	// worked is set once it has had a job.
	worked bool
}

// stage is how far a turn, or a tool call or connection that needs a person, has come.
type stage uint8

const (
	arrived stage = iota
	recorded
	queued
	dispatched
	running
	rejected
	approved
	recheckedAfterApproval
)

// outJob has a machine that is known only by the name on its ticket.
type outJob struct {
	fsm.Job
	stopped bool
	// checking holds while a check, and only reads beside it, have gone without a failure.
	checking bool
}

// tally has a bit for each command that the rules ask about.
type tally uint64

const _ = uint(64 - len(askedAbout))

func tallyOf(commands ...states.Command) (t tally) {
	for _, c := range commands {
		if i := slices.Index(askedAbout[:], c); i >= 0 {
			t |= 1 << i
		}
	}
	return t
}

// has panics for a command that is not tallied, since a rule about it could never fail.
func (t tally) has(commands ...states.Command) bool {
	wanted := tallyOf(commands...)
	if bits.OnesCount64(uint64(wanted)) != len(commands) {
		panic(fmt.Sprint("the oracle does not tally all of ", commands))
	}
	return wanted&^t == 0
}

func (o *oracle) require(holds bool, subject states.RequestID, rule string) {
	if !holds && o.violation == nil {
		o.violation = fmt.Errorf("%s: %s", nameOf(subject), rule)
	}
}

func (o *oracle) requireOf(j fsm.Job, holds bool, rule string) {
	if !holds && o.violation == nil {
		o.violation = fmt.Errorf("%s %s", jobName(j), rule)
	}
}

func (o *oracle) findRequest(id states.RequestID) (int, bool) {
	return slices.BinarySearchFunc(o.requests, id, func(r openRequest, id states.RequestID) int { return cmp.Compare(r.id, id) })
}

func (o *oracle) request(id states.RequestID) *openRequest {
	if i, found := o.findRequest(id); found {
		return &o.requests[i]
	}
	return nil
}

func (o *oracle) findJob(j fsm.Job) (int, bool) {
	return slices.BinarySearchFunc(o.jobs, j, func(out outJob, j fsm.Job) int {
		a, b := out.Ticket.Machine, j.Ticket.Machine
		return cmp.Or(cmp.Compare(a.Instance, b.Instance), cmp.Compare(a.Chart, b.Chart), cmp.Compare(out.Command.Name, j.Command.Name))
	})
}

// round returns the jobs that a machine has out.
func (o *oracle) round(machine fsm.ID) []outJob {
	first := slices.IndexFunc(o.jobs, func(j outJob) bool { return j.Ticket.Machine == machine })
	end := max(first, 0)
	for first >= 0 && end < len(o.jobs) && o.jobs[end].Ticket.Machine == machine {
		end++
	}
	return o.jobs[max(first, 0):end]
}

func (o *oracle) isOut(fits func(outJob) bool) bool { return slices.ContainsFunc(o.jobs, fits) }

func (o *oracle) open(kinds ...states.Kind) bool {
	return slices.ContainsFunc(o.requests, func(r openRequest) bool { return slices.Contains(kinds, r.kind) })
}

func (o *oracle) input(input states.Input) {
	o.fresh, o.hungUp = fsm.Job{}, 0
	switch input := input.(type) {
	case states.Request:
		i, _ := o.findRequest(input.ID)
		o.requests = slices.Insert(o.requests, i, openRequest{id: input.ID, kind: input.Kind, stage: pick(input.Kind == states.Health && !o.takesTurns(), rejected, arrived)})
	case states.Done:
		o.learn(input)
		o.learnOfCheckpoint(input)
		o.endJob(input)
	case states.Withdraw:
		o.hungUp = input.ID
	case states.Terminate:
		o.terminated = true
	}
}

func (o *oracle) endJob(done states.Done) {
	i, _ := o.findJob(done.Job)
	passing := o.jobs[i].checking && done.Err == nil
	o.jobs = slices.Delete(o.jobs, i, i+1)
	rest := o.round(done.Job.Ticket.Machine)
	for i := range rest {
		rest[i].checking = passing
	}
	if passing && len(rest) == 0 {
		o.fresh = done.Job
		if r := o.request(done.Job.Caller); r != nil && r.stage == arrived && r.did(states.Probe) && !o.setup.has(zeroCredit) && !o.setup.request(r.id).Replays {
			r.stage = queued
		}
	}
}

// learn takes from a job's result what the rules will ask about.
func (o *oracle) learn(done states.Done) {
	c, r := done.Job.Command, o.request(done.Job.Caller)
	// A wait for records counts as done once its time is up.
	if r != nil && (done.Err == nil || c == states.SettleRecords && done.Err != errCut) {
		r.done |= tallyOf(c)
	}
	switch {
	case done.Signal == states.Denied:
		o.denied = true
	case done.Signal == states.SecretLost, done.Signal == states.GrantDenied: // The world denies only a grant whose secret was lost.
		o.denied, o.doomed = true, true
	case c == states.RotateGrant && done.Err == nil:
		o.rotatedBy = r.id
	case c == states.BeginTurn, c == states.AccountTurn:
		o.accounted = o.setup.has(plain) && c == states.AccountTurn && done.Err == nil
	case c == states.StoreAnswer && done.Err == nil:
		o.stored |= 1 << messageOf(r.id)
	case c == states.RedeemCredential && r == nil && done.Err != nil && done.Signal == "":
		o.denied = true
	case c == states.Probe && done.Signal == states.Found:
		r.stage = recorded
	case c == states.SendPrompt:
		sent := wire.SentYes
		if done.Err != nil {
			sent = done.Err.Sent
		}
		o.fates[messageOf(r.id)].sent, o.callIDs, o.never = sent, 0, false
		o.tainted = o.tainted || sent == wire.SentUnknown
	case c == states.OpenSession && done.Err == nil:
		o.tainted = false
	}
	o.tainted = o.tainted || done.Signal == states.SessionLost
	if done.Err == nil {
		o.held |= tallyOf(c) & tallyOf(acquisitions...)
		o.once |= tallyOf(c) & tallyOf(replayable...)
	}
}

func (o *oracle) start(j fsm.Job) {
	o.judgeStart(j)
	o.judgeCheckpoint(j)
	o.judgeSeed(j)
	i, found := o.findJob(j)
	o.requireOf(j, !found, "is already out")
	o.jobs = slices.Insert(o.jobs, i, outJob{Job: j})
	round := o.round(j.Ticket.Machine)
	checking := slices.ContainsFunc(round, func(j outJob) bool { return j.Command == states.Check }) &&
		!slices.ContainsFunc(round, func(j outJob) bool { return !reads.has(j.Command) })
	for i := range round {
		round[i].checking = checking
	}
	if r := o.request(j.Caller); r != nil {
		r.worked = true
	}
	switch j.Command {
	case states.CloseSession:
		o.held &^= tallyOf(states.OpenSession)
	case states.RevokeGrant:
		o.held &= tallyOf(states.OpenSession)
	default:
	}
}

func (o *oracle) stop(j fsm.Job) {
	i, found := o.findJob(j)
	o.requireOf(j, found, "is stopped, but is not out")
	o.requireOf(j, !givesSecret.has(j.Command), "is stopped, and its secret would be lost")
	if found {
		o.jobs[i].stopped = true
	}
}

func (o *oracle) reply(reply fsm.Reply) {
	i, found := o.findRequest(reply.To)
	if o.require(found, reply.To, "is answered twice"); !found {
		return
	}
	r := o.requests[i]
	o.requests = slices.Delete(o.requests, i, i+1)
	o.turns = slices.DeleteFunc(o.turns, func(id states.RequestID) bool { return id == r.id })
	working := o.isOut(func(j outJob) bool { return j.Caller == r.id })
	o.require(!working, r.id, "is answered while its jobs are out")
	o.judgeTurnsEnd(r.id)
	if reply.Err == nil {
		o.judgeSuccess(r)
	} else {
		o.judgeRefusal(r, reply.Err)
	}
}

// detach makes a shallow copy share nothing with its original.
func (o *oracle) detach() {
	o.requests, o.jobs, o.turns = cloneWithRoom(o.requests), cloneWithRoom(o.jobs), slices.Clone(o.turns)
}

func (o *oracle) appendKey(key []byte) []byte {
	for _, f := range o.fates {
		key = append(key, byte(len(f.sent)), packed(f.settled)|f.requests<<1)
	}
	key = append(key, byte(len(o.requests)), byte(len(o.jobs)), byte(len(o.turns)))
	for _, r := range o.requests {
		key = append(appendNumbers(key, uint64(r.id), uint64(r.done)), byte(r.stage), packed(r.worked))
	}
	for _, j := range o.jobs {
		key = append(append(appendNumbers(key, uint64(j.Ticket.Machine.Instance)), j.Command.Name...), packed(j.stopped, j.checking))
	}
	for _, id := range o.turns {
		key = append(key, byte(id))
	}
	flags := packed(o.ready, o.denied, o.terminated, o.doomed, o.suspended, o.unsettled, o.tainted)
	return append(appendNumbers(key, uint64(o.held), uint64(o.once), uint64(o.rotatedBy), uint64(o.checkpointed)), o.probed, o.ended, o.stored, o.callIDs, flags, packed(o.accounted, o.always, o.never))
}

func appendNumbers(key []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		key = binary.AppendUvarint(key, n)
	}
	return key
}
