package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/await"
)

// lastBreath is how long the processes of a killed host's turn may take to end.
const lastBreath = time.Second

// MarkEnd is for a process that has just seen the last of a host's tools. It notes the time in that
// host's open turn, if any, so that nothing later passes for the turn's work. record then records
// the turn, unless the host lives to do so. What fails here is made up for by the store's next user.
func (s Store) MarkEnd(host int) (record func()) {
	if s == "" {
		return func() {}
	}
	open, lastAlive, err := s.open()
	if err != nil || open.Host != host {
		return func() {}
	}
	if time.Since(lastAlive) < 5*lastBreath { // Otherwise the turn was over before.
		s.touch()
	}
	return func() {
		if held, err := tryLock(s.writing()); err == nil {
			defer held.release()
			_ = s.endAbandoned(context.Background(), 0)
		}
	}
}

// catchUp records a turn that nobody is left to record, or waits for whoever is at it.
func (s Store) catchUp(ctx context.Context) error {
	open, _, err := s.open()
	if err != nil || open.Host == 0 {
		return err
	}
	held, err := tryLock(s.writing())
	if errors.Is(err, ErrBusy) && errors.Is(unix.Kill(open.Host, 0), unix.ESRCH) {
		patient, cancel := context.WithTimeout(ctx, 5*lastBreath)
		defer cancel()
		held, err = lock(patient, s.writing())
	}
	if errors.Is(err, ErrBusy) {
		return nil // The turn is not over.
	} else if err != nil {
		return err
	}
	defer held.release()
	return s.endAbandoned(ctx, lastBreath)
}

// endAbandoned records the turn that was left open, if any, once it has been dead for a while.
func (s Store) endAbandoned(ctx context.Context, while time.Duration) error {
	open, lastAlive, err := s.open()
	if err != nil || open.Host == 0 {
		return err
	}
	if err := await.For(ctx, min(while, while-time.Since(lastAlive))); err != nil {
		return err
	}
	if _, lastAlive, err = s.open(); err != nil {
		return err
	}
	if _, err := os.Stat(open.Site.Workspace); errors.Is(err, fs.ErrNotExist) {
		return os.Remove(s.path(openName)) // There is nowhere to undo it.
	}
	return s.end(ctx, open, lastAlive)
}

// open returns the zero value if no turn is open.
func (s Store) open() (open openTurn, lastAlive time.Time, err error) {
	var stat unix.Stat_t
	if err = unix.Stat(s.path(openName), &stat); err == nil {
		err = read(s.path(openName), &open)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return open, time.Unix(stat.Ctim.Unix()), err
}
