package sim

import (
	"cmp"
	"encoding/binary"
	"fmt"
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
}

// process is what the oracle knows of the running host.
type process struct {
	// requests have no reply yet, and paths have jobs out. Both are sorted.
	requests []openRequest
	paths    []path
	// turns are the requests whose message is being worked on, in order of arrival.
	turns []states.RequestID
	// fresh is the job whose return ended a passing check in this very step.
	fresh states.Job

	// held has the command that acquired each thing that is not yet released.
	held commandSet
	// probed and canceled have a bit for each message.
	probed, canceled uint8
	// callIDs has a bit for each tool call ID that was admitted in this send.
	callIDs uint8

	ready, denied, terminated, suspended bool
	// unsettled is a known cost that an owner refused; tainted, a session that can take no further send.
	unsettled, tainted bool
}

type openRequest struct {
	id   states.RequestID
	kind states.Kind
	// done are its jobs that succeeded, as far as a rule asks about them.
	done  commandSet
	stage stage
}

// stage is how far a turn, or a tool call that needs a person, has come.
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

// path is a machine that has jobs out, known only by the name on their tickets.
type path struct {
	machine      fsm.ID
	out, stopped commandSet
	// checking holds while a check, and only reads beside it, have gone without a failure.
	checking bool
}

func (o *oracle) require(holds bool, subject states.RequestID, rule string) {
	if !holds && o.violation == nil {
		o.violation = fmt.Errorf("%s: %s", nameOf(subject), rule)
	}
}

func (o *oracle) requireOf(j states.Job, holds bool, rule string) {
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

func (o *oracle) findPath(machine fsm.ID) (int, bool) {
	return slices.BinarySearchFunc(o.paths, machine, func(p path, id fsm.ID) int {
		return cmp.Or(cmp.Compare(p.machine.Instance, id.Instance), cmp.Compare(p.machine.Chart, id.Chart))
	})
}

func (o *oracle) open(kinds ...states.Kind) bool {
	return slices.ContainsFunc(o.requests, func(r openRequest) bool { return slices.Contains(kinds, r.kind) })
}

// out is every command that has a job out.
func (o *oracle) out() (set commandSet) {
	for _, p := range o.paths {
		set |= p.out
	}
	return set
}

func (o *oracle) input(input states.Input) {
	o.fresh = states.Job{}
	switch input := input.(type) {
	case states.Request:
		i, _ := o.findRequest(input.ID)
		o.requests = slices.Insert(o.requests, i, openRequest{id: input.ID, kind: input.Kind})
	case states.Done:
		o.learn(input)
		o.endJob(input)
	case states.Terminate:
		o.terminated = true
	}
}

func (o *oracle) endJob(done states.Done) {
	i, _ := o.findPath(done.Job.Ticket.Machine)
	p := &o.paths[i]
	p.checking = p.checking && done.Err == nil
	p.stopped &^= setOf(done.Job.Command)
	if p.out &^= setOf(done.Job.Command); p.out != 0 {
		return
	}
	if p.checking {
		o.fresh = done.Job
		if r := o.request(done.Job.Caller); r != nil && r.stage == arrived && r.done.has(states.Probe) && !o.setup.has(zeroCredit) {
			r.stage = queued
		}
	}
	o.paths = slices.Delete(o.paths, i, i+1)
}

// learn takes from a job's result what the rules will ask about.
func (o *oracle) learn(done states.Done) {
	c, r := done.Job.Command, o.request(done.Job.Caller)
	if done.Err == nil && r != nil {
		r.done |= setOf(c) & askedAbout
	}
	switch {
	case done.Signal == states.Denied, done.Signal == states.SecretLost:
		o.denied = true
	case c == states.RedeemCredential && r == nil && done.Err != nil && done.Signal == "":
		o.denied = true
	case c == states.Probe && done.Signal == states.Found:
		r.stage = recorded
	case c == states.SendPrompt:
		sent := wire.SentYes
		if done.Err != nil {
			sent = done.Err.Sent
		}
		o.fates[messageOf(r.id)].sent, o.callIDs = sent, 0
		o.tainted = o.tainted || sent == wire.SentUnknown
	case c == states.OpenSession && done.Err == nil:
		o.tainted = false
	}
	o.tainted = o.tainted || done.Signal == states.SessionLost
	if done.Err == nil {
		o.held |= setOf(c) & acquisitions
	}
}

func (o *oracle) start(j states.Job) {
	o.judgeStart(j)
	i, found := o.findPath(j.Ticket.Machine)
	if !found {
		o.paths = slices.Insert(o.paths, i, path{machine: j.Ticket.Machine})
	}
	p := &o.paths[i]
	o.requireOf(j, !p.out.has(j.Command), "is already out")
	p.out |= setOf(j.Command)
	p.checking = p.out.has(states.Check) && p.out&^reads == 0
	switch j.Command {
	case states.CloseSession:
		o.held &^= setOf(states.OpenSession)
	case states.RevokeGrant:
		o.held &= setOf(states.OpenSession)
	default:
	}
}

func (o *oracle) stop(j states.Job) {
	i, found := o.findPath(j.Ticket.Machine)
	o.requireOf(j, found && o.paths[i].out.has(j.Command), "is stopped, but is not out")
	o.requireOf(j, !givesSecret.has(j.Command), "is stopped, and its secret would be lost")
	if found {
		o.paths[i].stopped |= setOf(j.Command)
	}
}

func (o *oracle) reply(reply states.Reply) {
	i, found := o.findRequest(reply.To)
	if o.require(found, reply.To, "is answered twice"); !found {
		return
	}
	r := o.requests[i]
	o.requests = slices.Delete(o.requests, i, i+1)
	o.turns = slices.DeleteFunc(o.turns, func(id states.RequestID) bool { return id == r.id })
	working := slices.ContainsFunc(o.paths, func(p path) bool { return p.machine.Instance == uint64(r.id) })
	o.require(!working, r.id, "is answered while its jobs are out")
	if reply.Err == nil {
		o.judgeSuccess(r)
	} else {
		o.judgeRefusal(r, reply.Err)
	}
}

// detach makes a shallow copy share nothing with its original.
func (o *oracle) detach() {
	o.requests, o.paths, o.turns = cloneWithRoom(o.requests), cloneWithRoom(o.paths), slices.Clone(o.turns)
}

func (o *oracle) appendKey(key []byte) []byte {
	for _, f := range o.fates {
		key = append(key, byte(len(f.sent)), packed(f.settled))
	}
	key = append(key, byte(len(o.requests)), byte(len(o.paths)), byte(len(o.turns)))
	for _, r := range o.requests {
		key = append(appendNumbers(key, uint64(r.id), uint64(r.done)), byte(r.stage))
	}
	for _, p := range o.paths {
		key = append(appendNumbers(key, p.machine.Instance, uint64(p.out), uint64(p.stopped)), packed(p.checking))
	}
	for _, id := range o.turns {
		key = append(key, byte(id))
	}
	flags := packed(o.ready, o.denied, o.terminated, o.suspended, o.unsettled, o.tainted)
	return append(appendNumbers(key, uint64(o.held)), o.probed, o.canceled, o.callIDs, flags)
}

func appendNumbers(key []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		key = binary.AppendUvarint(key, n)
	}
	return key
}
