package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/states"
)

// maxRun is far more moves than any world needs to come to rest.
const maxRun = 5000

var errLivelock = errors.New("the world never comes to rest")

// Play runs a story and returns it with what the host did. Lines that begin
// with "#" are kept, lines that begin with ">" are commands, and the rest is
// written anew. The error is a command that cannot be followed, or a broken invariant.
//
//	> given unbound tight             the setup; it comes first
//	> ask m1                          a request, from the cast or the runtime (m1.tool1)
//	> revoke m1: check                a job returns: ok, stopped, outage, lose, refuse, timeout, ...
//	> end m1.tool1                    a tool returns; or hang-up, for a caller who stops waiting
//	> crash                           or sigterm
//	> run                             a healthy world runs until it is at rest
//	> run m2 until m2: send prompt    only m2's moves, and only until that job is out
func Play(story string) (string, error) {
	t := newTeller()
	for line := range strings.Lines(story) {
		line = strings.TrimSpace(line)
		command, isCommand := strings.CutPrefix(line, "> ")
		switch {
		case isCommand:
			if err := t.tell(command); err != nil {
				return t.text.String(), fmt.Errorf("%s: %w", line, err)
			}
		case line == "" || line[0] == '#':
			t.say(line)
		}
	}
	return t.text.String(), nil
}

// teller plays a world and writes down what the host does: a line for each
// transition, with its round trips in brackets, and one for each stop and reply.
type teller struct {
	world *world
	text  strings.Builder
	// rounds are those of each pending transition; opened, the machines that began one in this step.
	rounds map[fsm.ID]string
	opened []fsm.ID
}

func newTeller() *teller { return &teller{rounds: map[fsm.ID]string{}} }

func (t *teller) say(line string) { t.text.WriteString(strings.TrimRight(line, " ") + "\n") }

func (t *teller) tell(command string) error {
	t.say("> " + command)
	err := t.follow(command)
	if err != nil {
		t.say("FAILED " + err.Error())
	} else if out := t.jobsOut(); out != "" {
		t.say("  out: " + out)
	}
	return err
}

func (t *teller) follow(command string) error {
	word, rest, _ := strings.Cut(command, " ")
	switch {
	case word == "given":
		return t.begin(rest)
	case t.world == nil:
		return errors.New(`a story begins with "given"`)
	case word == "run":
		only, until, _ := strings.Cut(rest, "until ")
		return t.run(strings.TrimSpace(only), until)
	}
	var possible []string
	for _, m := range t.world.moves(nil) {
		if possible = append(possible, t.world.describe(m)); possible[len(possible)-1] == command {
			return t.apply(m)
		}
	}
	return fmt.Errorf("that cannot happen now; these can: %s", strings.Join(possible, ", "))
}

func (t *teller) begin(words string) error {
	s, err := parseSetup(words)
	if err != nil {
		return err
	}
	if t.world, err = newWorld(s, everyCall, boundless); err != nil {
		return err
	}
	t.world.watch = t.watch
	return nil
}

func (t *teller) apply(m move) error {
	if t.opened = nil; m.verb == verbCrash {
		clear(t.rounds)
	}
	return t.world.apply(m)
}

func (t *teller) run(only, until string) error {
	w := t.world
	for range maxRun {
		if slices.ContainsFunc(w.jobs, func(j job) bool { return jobName(j.Job) == until }) {
			return nil
		}
		moves := w.moves(nil)
		i := slices.IndexFunc(moves, func(m move) bool { return m.cost == due && strings.HasPrefix(w.subject(m), only) })
		switch {
		case i >= 0:
			if err := t.apply(moves[i]); err != nil {
				return err
			}
		case until != "":
			return errors.New("that job never starts")
		case atRest(moves):
			return w.oracle.judgeRest()
		default:
			return nil
		}
	}
	return errLivelock
}

func (t *teller) watch(output states.Output) {
	switch output := output.(type) {
	case fsm.Start:
		machine, name := output.Job.Ticket.Machine, output.Job.Command.String()
		if slices.Contains(t.opened, machine) {
			t.rounds[machine] = strings.TrimSuffix(t.rounds[machine], "]") + " + " + name + "]"
		} else {
			t.rounds[machine] += " [" + name + "]"
			t.opened = append(t.opened, machine)
		}
	case fsm.Stop:
		if output.Cause != nil && !background.has(output.Job.Command) {
			t.say("  stop " + jobName(output.Job))
		}
	case fsm.Reply:
		t.say("  reply " + nameOf(output.To) + ": " + replyText(output))
	case fsm.Moved:
		t.moved(output)
	}
}

func (t *teller) moved(m fsm.Moved) {
	rounds := t.rounds[m.Machine]
	delete(t.rounds, m.Machine)
	// What a healthy host does unasked is told only if it called an owner, or lost the session.
	lost := m.Machine.Chart == states.SessionMachine && m.Phase == fsm.Committed
	if m.Phase == fsm.Prepared || m.Routine && !strings.Contains(rounds, "check") && !lost {
		return
	}
	name := string(m.Machine.Chart)
	if m.Machine.Instance != 0 {
		name += " " + nameOf(m.Machine.Instance)
	}
	t.say(fmt.Sprintf("  %s: %s %s %s %s", name, m.From, pick(m.Phase == fsm.Committed, "->", "-x"), m.To, rounds))
}

func replyText(r fsm.Reply) string {
	if r.Err == nil {
		return "ok"
	}
	text := fmt.Sprintf("%d %s", r.Err.Code.Status(), r.Err.Code)
	if r.Err.Sent != "" {
		text += " sent=" + string(r.Err.Sent)
	}
	return text
}

// background jobs are out nearly always, so a transcript does not list them.
var background = commandSet{states.WatchSession, states.AwaitRenewal, states.AwaitPoll}

func (t *teller) jobsOut() string {
	var text strings.Builder
	last := ""
	for _, j := range t.world.jobs {
		switch name := pathName(j.Job); {
		case background.has(j.Command):
		case name == last:
			text.WriteString(" + " + j.Command.String())
		default:
			text.WriteString(pick(last == "", "", "; ") + jobName(j.Job))
			last = name
		}
	}
	return text.String()
}

// Failure is a run that broke an invariant.
type Failure struct {
	Cause error
	// Transcript tells the run as a story that Play can follow.
	Transcript string
}

func (f *Failure) Error() string { return f.Cause.Error() }
func (f *Failure) Unwrap() error { return f.Cause }

func retell(start *world, moves []move, cause error) *Failure {
	// Only a run notices a deadlock.
	return &Failure{cause, story(start, moves) + pick(errors.Is(cause, errDeadlock), "> run\n", "") + "FAILED " + cause.Error() + "\n"}
}

// story plays moves again from the start of a world, this time writing them down.
func story(start *world, moves []move) string {
	t := newTeller()
	t.world = start.clone()
	t.world.watch = t.watch
	t.say("> given " + start.setup.String())
	for _, m := range moves {
		t.say("> " + t.world.describe(m))
		_ = t.apply(m) // Only the last can fail, and the caller has its error.
	}
	return t.text.String()
}
