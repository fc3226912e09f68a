package sandbox

import (
	"fmt"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// Level is how strongly tools are kept from the rest of the machine.
type Level string

// The levels, strongest first.
const (
	// Full gives tools user, mount, PID and IPC namespaces of their own, with
	// Landlock inside where the kernel has it.
	Full Level = "full"
	// Basic is Landlock and seccomp alone, for where namespaces are forbidden.
	Basic Level = "basic"
	// Unconfined is what is left where neither can be set up.
	Unconfined Level = "none"
)

// minABI is the first Landlock version that covers truncation.
const minABI = 3

// Isolation is the level that was really set up.
type Isolation struct {
	Level Level `json:"level"`
	// Obstacle is why Full could not be set up, if it was tried.
	Obstacle string `json:"obstacle,omitzero"`
}

// landlockABI is zero where Landlock is absent, switched off or filtered out.
func landlockABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
}

// accept refuses an isolation that is weaker than the options allow.
func (o Options) accept(got Isolation) error {
	switch {
	case o.Isolation == Full && got.Level != Full:
		return fmt.Errorf("full isolation was asked for, but cannot be set up: %s", got.Obstacle)
	case got.Level == Unconfined && !o.Unconfined:
		namespaces := ""
		if got.Obstacle != "" {
			namespaces = fmt.Sprintf("it allows no namespaces (%s), and ", got.Obstacle)
		}
		return fmt.Errorf("this kernel cannot confine tools: %sit offers Landlock version %d where %d is needed "+
			"(Linux 6.2 or later, with Landlock enabled); set AgentHost__AllowUnconfined=true to accept "+
			"that tools may read and change whatever this user can", namespaces, landlockABI(), minABI)
	}
	return nil
}
