package sandbox

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// devices are harmless to write. /dev/tty can only be a terminal that a tool made.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// ownerCapabilities let root work on another user's files, within the grants.
const ownerCapabilities = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER

// ProtectHost closes the calling process's memory, environment and descriptors
// to the other processes of its user, and keeps its keys out of core dumps.
func ProtectHost() error {
	return os.NewSyscallError("make the process non-dumpable", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// grants are the resolved paths that a confined program may use.
type grants struct {
	Read, Write []string
	// Connect is read like Read, and its sockets may be connected to.
	Connect []string
	// List is for directories whose names may be read, and not their files.
	List []string
	// Terminals opens the pseudo-terminals, which must not be the user's.
	Terminals bool
}

// ruleset builds the strictest Landlock ruleset that the kernel has, leaving
// the network alone. The descriptor is negative where there is no Landlock.
func (g grants) ruleset(scoped bool) (int, error) {
	config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS}.BestEffort()
	if scoped {
		config.Scoped = landlock.V9.Scoped
	}
	rules := []landlock.Rule{landlock.RWFiles(devices...).WithIoctlDev().IgnoreIfMissing()}
	if g.Terminals {
		rules = append(rules, landlock.RWFiles("/dev/ptmx").WithIoctlDev().IgnoreIfMissing(), landlock.RWDirs("/dev/pts").WithIoctlDev().IgnoreIfMissing())
	}
	if len(g.List) > 0 {
		rules = append(rules, landlock.PathAccess(ll.AccessFSReadDir, g.List...))
	}
	for _, path := range slices.Concat(g.Read, g.Connect, g.Write) {
		info, err := os.Stat(path)
		if err != nil {
			continue // It has gone since it was granted.
		}
		var rule landlock.FSRule
		switch write := slices.Contains(g.Write, path); {
		case write && info.IsDir():
			rule = landlock.RWDirs(path).WithRefer().WithResolveUnix()
		case write:
			rule = landlock.RWFiles(path)
		case info.IsDir():
			rule = landlock.RODirs(path)
		default:
			rule = landlock.ROFiles(path)
		}
		if slices.Contains(g.Connect, path) {
			rule = rule.WithResolveUnix()
		}
		rules = append(rules, rule)
	}
	fd, _, err := config.NewRulesetFD(rules...)
	return fd, err
}

// confined runs start on a thread that is confined and then thrown away.
// Credentials belong to a thread, and a child inherits those of the thread that
// forks it, so this saves running a launcher in between. The thread has to go,
// because tools could signal it, and through it the whole warden.
func (p plan) confined(s setup, start func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread cannot end. Holding it forces the choice of another.
			defer runtime.UnlockOSThread()
			done <- p.confined(s, start)
			return
		}
		err := p.confineThread(s)
		if err == nil {
			err = start()
		}
		done <- err
	}()
	return <-done
}

func (p plan) confineThread(s setup) error {
	ruleset, err := p.Grants.ruleset(p.Scoped)
	if err != nil {
		return fmt.Errorf("build the Landlock rules: %w", err)
	}
	if err := dropPrivileges(s.Owner != nil); err != nil {
		return err
	}
	if ruleset >= 0 {
		if err := errors.Join(ll.LandlockRestrictSelf(ruleset, 0), unix.Close(ruleset)); err != nil {
			return fmt.Errorf("apply the Landlock rules: %w", err)
		}
	} else if !s.Namespaces {
		unix.CloseOnExec(hostFD)
		unix.CloseOnExec(lifelineFD)
		return nil // A kernel that cannot confine may lack the calls below too.
	}
	if _, err := installFilter(commonRules, 0); err != nil {
		return err
	}
	if !s.Namespaces {
		if err := p.mediate(); err != nil {
			return err
		}
	}
	// Landlock does not cover what is open already, such as what the host inherited.
	return os.NewSyscallError("withhold open descriptors", unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC))
}

// dropPrivileges leaves the thread no capability in effect. With no_new_privs,
// not even root regains one by running a program, unless it is still permitted.
func dropPrivileges(foreignWorkspace bool) error {
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held, kept [2]unix.CapUserData
	if foreignWorkspace && unix.Capget(header, &held[0]) == nil {
		kept[0].Permitted = held[0].Permitted & ownerCapabilities
	}
	return errors.Join(
		os.NewSyscallError("set no_new_privs", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)),
		os.NewSyscallError("drop capabilities", unix.Capset(header, &kept[0])),
	)
}
