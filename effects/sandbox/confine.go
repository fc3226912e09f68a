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

// minABI is the first Landlock version that scopes signals and abstract sockets.
const minABI = 6

// devices are harmless to write. Terminals are not: they may be the user's.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// Probe reports why this machine cannot confine tools, or nil if it can.
func Probe() error { return checkKernel(landlockABI(), false) }

// ProtectHost closes the calling process's memory, environment and descriptors
// to the other processes of its user, and keeps its keys out of core dumps.
func ProtectHost() error {
	return os.NewSyscallError("make the process non-dumpable", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// landlockABI is zero where Landlock is absent, switched off or filtered out.
func landlockABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
}

func checkKernel(abi int, unconfined bool) error {
	if abi < minABI && !unconfined {
		return fmt.Errorf("this kernel cannot confine tools: it offers Landlock version %d, and %d is needed "+
			"(Linux 6.12 or later, with Landlock enabled); set AgentHost__AllowUnconfined=true to accept "+
			"that tools may read and change whatever this user can", abi, minABI)
	}
	if _, err := os.Stat(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid())); err != nil {
		return fmt.Errorf("this kernel cannot list the processes that tools leave behind (CONFIG_PROC_CHILDREN): %w", err)
	}
	return nil
}

// grants are the resolved paths that a confined program may use.
type grants struct {
	Read, Write []string
	// Connect is read like Read, and its sockets may be connected to.
	Connect []string
}

// ruleset builds the strictest Landlock ruleset that the kernel has, leaving
// the network alone. The descriptor is negative where there is no Landlock.
func (g grants) ruleset() (int, error) {
	config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS, Scoped: landlock.V9.Scoped}.BestEffort()
	rules := []landlock.Rule{landlock.RWFiles(devices...).WithIoctlDev().IgnoreIfMissing()}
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
// because tools could signal it, and through it the whole supervisor.
func confined(g grants, start func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread cannot end. Holding it forces the choice of another.
			defer runtime.UnlockOSThread()
			done <- confined(g, start)
			return
		}
		err := confineThread(g)
		if err == nil {
			err = start()
		}
		done <- err
	}()
	return <-done
}

func confineThread(g grants) error {
	ruleset, err := g.ruleset()
	if err != nil {
		return fmt.Errorf("build the Landlock rules: %w", err)
	}
	// With no_new_privs, not even root regains a capability by running a program.
	var none [2]unix.CapUserData
	err = errors.Join(
		os.NewSyscallError("set no_new_privs", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)),
		os.NewSyscallError("drop capabilities", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])),
	)
	if err != nil || ruleset < 0 {
		return err
	}
	return errors.Join(
		os.NewSyscallError("apply the Landlock rules", ll.LandlockRestrictSelf(ruleset, 0)),
		os.NewSyscallError("apply the seccomp filter", denyForeignLimits()),
		// Landlock does not cover what is open already, such as what the host inherited.
		os.NewSyscallError("withhold open descriptors", unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)),
		unix.Close(ruleset),
	)
}
