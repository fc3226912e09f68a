package mcp

import (
	"context"
	"errors"

	"github.com/agenthost/agenthost/fsm"
)

type state string

const (
	idle       state = "idle"
	starting   state = "starting"
	serving    state = "serving"
	refreshing state = "refreshing"
	resting    state = "resting" // its tools are known, and a call starts it again
	lost       state = "lost"    // it served, so it is worth a whole wait again
	down       state = "down"
	retrying   state = "retrying"
	held       state = "held"
	stopped    state = "stopped"
)

type event string

const (
	start    event = "start"
	hold     event = "hold"
	giveUp   event = "give_up"
	rest     event = "rest"
	cutShort event = "cut_short"
	lose     event = "lose"
	refresh  event = "refresh"
	restart  event = "restart"
	stop     event = "stop"
	// want is the one event that comes from outside: a turn begins, or a call finds that things have moved.
	want event = "want"
)

type (
	machine struct{ fsm.Machine[state, event] }
	from    = []state
	do      = [][]*fsm.Command
)

var (
	isOver     = fsm.When("the session has ended", func(s *server, _ *machine) bool { return s.life.Err() != nil })
	isGone     = fsm.When("the server exited or hung up", func(s *server, _ *machine) bool { return s.link.Err() != nil })
	hasChanged = fsm.When("its command has changed", func(s *server, _ *machine) bool { return errors.Is(s.failure, errCommandChanged) })
	outstays   = fsm.When("it may write the workspace, and the turn has ended", func(s *server, _ *machine) bool { return s.stay().Err() != nil })
	isWanted   = fsm.Told("its tools are wanted")
)

// Chart is one server's lifecycle. No edge needs authority: a server lives only as long as its session, and each call and connection is checked by itself.
var Chart = fsm.MustChart[machine](fsm.Spec[state, event]{
	Name: "mcp", Purpose: "Keeps one MCP server connected, and its tools listed.",
	Edges: []fsm.Edge[state, event]{
		{From: from{idle, starting, retrying, serving, refreshing, resting, lost, down, held}, On: stop, When: isOver, To: stopped, Class: fsm.Settling, Do: do{{disconnect}}},

		{From: from{starting, retrying}, On: start, To: serving, Class: fsm.Settling, Do: do{{checkCommand}, {connect}, {listTools}}},
		{From: from{starting, retrying}, On: hold, When: fsm.FailedAnd(hasChanged), To: held},
		{From: from{starting, retrying, refreshing}, On: cutShort, When: fsm.FailedAnd(outstays), To: idle, Class: fsm.Settling, Do: do{{disconnect}}},
		{From: from{starting, retrying}, On: giveUp, When: fsm.Failed, To: down, Class: fsm.Settling, Do: do{{disconnect}}},

		{From: from{serving}, On: lose, When: isGone, To: lost, Class: fsm.Settling, Do: do{{disconnect}}},
		{From: from{serving}, On: rest, When: outstays, To: resting, Class: fsm.Settling, Do: do{{disconnect}}},
		{From: from{serving}, On: want, When: isWanted, To: refreshing},
		{From: from{refreshing}, On: refresh, To: serving, Class: fsm.Settling, Do: do{{listTools}}},
		{From: from{refreshing}, On: restart, When: fsm.Failed, To: starting, Class: fsm.Settling, Do: do{{disconnect}}},

		{From: from{idle, resting, lost, held}, On: want, When: isWanted, To: starting},
		{From: from{down}, On: want, When: isWanted, To: retrying},
	},
})

type job func(*server, context.Context) error

var jobs = map[*fsm.Command]job{}

func command(name string, perform job) *fsm.Command {
	c := &fsm.Command{Name: name}
	jobs[c] = perform
	return c
}

var (
	checkCommand = command("check_command", (*server).checkCommand)
	connect      = command("connect", (*server).connect)
	listTools    = command("list_tools", (*server).listTools)
	disconnect   = command("disconnect", (*server).disconnect)
)
