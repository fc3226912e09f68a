//go:build postgres

package faults

import (
	"errors"
	"net/http"
	"syscall"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/fleet/fleettest"
	"github.com/agenthost/agenthost/spec/wire"
)

// fault returns once what it has struck runs again. The dice choose a victim.
type fault struct {
	name   string
	strike func(r *run, dice int) error
}

var faults = []fault{
	{"a replica's hosts are killed", (*run).killHosts},
	{"a replica is killed", func(r *run, dice int) error { return r.restart(r.busy(dice), syscall.SIGKILL) }},
	{"a replica is stopped", func(r *run, dice int) error { return r.restart(r.busy(dice), syscall.SIGTERM) }},
	{"a replica freezes until it is taken for dead", (*run).freezeReplica},
	{"the database is killed", (*run).killDatabase},
}

// busy picks a replica, and one that has a host if there is any.
func (r *run) busy(dice int) int {
	if family, _ := fleettest.Processes(); len(family[r.replicas[dice%2].Load().Pid]) == 0 {
		dice++
	}
	return dice % 2
}

func (r *run) killHosts(dice int) error {
	replica := r.replicas[r.busy(dice)].Load()
	family, err := fleettest.Processes()
	for _, host := range family[replica.Pid] {
		if syscall.Kill(host.PID, syscall.SIGKILL) == nil {
			r.count("hosts killed")
		}
	}
	return err
}

func (r *run) restart(i int, signal syscall.Signal) error {
	r.replicas[i].Load().End(signal)
	next, err := r.fleet.Start(r.Context())
	if err == nil {
		r.replicas[i].Store(next)
	}
	return err
}

// freezeReplica leaves a replica that believes in claims which it has lost.
func (r *run) freezeReplica(dice int) error {
	replica := r.replicas[r.busy(dice)].Load()
	err := replica.Signal(syscall.SIGSTOP)
	time.Sleep(8 * time.Second)
	return errors.Join(err, replica.Signal(syscall.SIGCONT))
}

func (r *run) killDatabase(dice int) error {
	err := r.database.Crash()
	for i := range r.replicas {
		for _, path := range []string{wire.PathReady, api.PathSessions} {
			_, err := r.replicas[i].Load().As(r.users[0].token).Call(r.Context(), http.MethodGet, path, nil)
			r.require(heals, status(err) == http.StatusServiceUnavailable, "with no database, %s gives %v", path, err)
		}
	}
	time.Sleep(time.Duration(dice%3000) * time.Millisecond)
	return errors.Join(err, r.database.Restart(r.Context()))
}
