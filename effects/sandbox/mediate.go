package sandbox

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// mediate sends to the warden the calls that only it can judge at Basic, and
// starts to answer them. The kernel allows one such filter, so it has them all.
func (p plan) mediate() error {
	var rules []rule
	if p.broker != nil {
		p.broker.sockets = slices.Concat(p.Grants.Write, p.Grants.Connect)
		rules = socketRules
	}
	if !p.Scoped {
		rules = slices.Concat(rules, signalRules())
	}
	if rules == nil {
		return nil
	}
	// A tool could otherwise answer its own calls once the warden has gone.
	rules = slices.Concat(rules, []rule{{call: unix.SYS_SECCOMP, when: []condition{argHas(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)}, action: deny}})
	// From Linux 5.19, a signal need not interrupt a call that the warden has begun.
	listener, err := installFilter(rules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) {
		listener, err = installFilter(rules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if errors.Is(err, unix.EBUSY) {
		err = errors.New("another program already answers this one's system calls, and the kernel allows only one")
	}
	if err != nil {
		return fmt.Errorf("hold tools in without namespaces: %w", err)
	}
	go answerCalls(listener, p.broker)
	return nil
}

// answerCalls runs until no filtered process is left. Without a broker, no socket call comes.
func answerCalls(listener int, b *broker) {
	defer func() { _ = unix.Close(listener) }() // From then on, every call fails.
	var calls errgroup.Group
	calls.SetLimit(maxBrokeredCalls)
	for {
		c, err := nextCall(listener)
		if err != nil {
			_ = calls.Wait()
			return
		}
		calls.Go(func() error {
			switch c.number {
			case unix.SYS_CONNECT:
				c.finish(b.connect(c))
			case unix.SYS_BIND, unix.SYS_LISTEN:
				b.fresh.release(c)
				c.proceed()
			case unix.SYS_SOCKET:
				if err := b.socket(c); err != nil {
					c.finish(err)
				}
			default:
				judgeSignal(c)
			}
			return nil
		})
	}
}
