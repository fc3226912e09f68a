package fsm_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/fsm"
)

type command string

func (c command) String() string  { return string(c) }
func (c command) Protected() bool { return c == "unlock" }

type edge = fsm.Edge[string, string, command]

var door = fsm.MustChart("door", "shut", []edge{
	{From: []string{"shut"}, On: "open", To: "ajar", Do: [][]command{{"unlock"}}},
	{From: []string{"ajar"}, On: "close", To: "shut"},
})

func prepare(t *testing.T, m *fsm.Machine[string, string, command], event string) fsm.Ticket {
	t.Helper()
	_, ticket, err := m.Prepare(event)
	if err != nil {
		t.Fatal(err)
	}
	return ticket
}

func TestStateMovesOnlyOnCommit(t *testing.T) {
	m := door.New(1)
	if _, _, err := m.Prepare("close"); !errors.Is(err, fsm.ErrIllegal) {
		t.Fatalf("illegal event: %v", err)
	}
	ticket := prepare(t, &m, "open")
	if _, _, err := m.Prepare("open"); !errors.Is(err, fsm.ErrBusy) || m.State() != "shut" {
		t.Fatalf("while pending: state %s, %v", m.State(), err)
	}
	if err := m.Commit(ticket); err != nil || m.State() != "ajar" {
		t.Fatalf("commit: state %s, %v", m.State(), err)
	}
	if err := m.Commit(ticket); !errors.Is(err, fsm.ErrStale) {
		t.Fatalf("second commit: %v", err)
	}
}

func TestAbortedAndForeignTicketsAreStale(t *testing.T) {
	m, other := door.New(1), door.New(2)
	aborted := prepare(t, &m, "open")
	m.Abort()
	current := prepare(t, &m, "open")
	prepare(t, &other, "open")
	other.Abort()
	for _, ticket := range []fsm.Ticket{aborted, prepare(t, &other, "open")} {
		if err := m.Commit(ticket); !errors.Is(err, fsm.ErrStale) {
			t.Errorf("ticket %v: %v", ticket, err)
		}
	}
	if err := m.Commit(current); err != nil {
		t.Fatal(err)
	}
}

func TestCloneKeepsThePendingTransitionAndNothingShared(t *testing.T) {
	m := door.New(1)
	ticket := prepare(t, &m, "open")
	clone := m.Clone()
	if err := clone.Commit(ticket); err != nil || clone.State() != "ajar" {
		t.Fatalf("clone: state %s, %v", clone.State(), err)
	}
	if err := m.Commit(ticket); err != nil {
		t.Fatalf("original after the clone moved: %v", err)
	}
}

func TestBadChartsAreRejected(t *testing.T) {
	a := []string{"a"}
	for want, edges := range map[string][]edge{
		"to itself":         {{From: a, On: "x", To: "a"}},
		"twice":             {{From: a, On: "x", To: "b"}, {From: a, On: "x", To: "c"}},
		"unreachable":       {{From: []string{"b"}, On: "x", To: "a"}},
		"no source":         {{On: "x", To: "b"}},
		"protected command": {{From: a, On: "x", To: "b", Do: [][]command{{"unlock"}}, Settles: true}},
	} {
		if _, err := fsm.NewChart("bad", "a", edges); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about %q, got %v", want, err)
		}
	}
}
