package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate/process"
	"github.com/agenthost/agenthost/effects/sandbox"
)

func (e *examination) confinement(ctx context.Context) finding {
	host, err := process.FindHost()
	if err == nil {
		host, err = filepath.EvalSymlinks(host)
	}
	if err != nil {
		return finding{verdict: skipped, text: "needs agenthost"}
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var (
		isolation sandbox.Isolation
		complaint bytes.Buffer
	)
	probe := exec.CommandContext(ctx, host, "--probe-isolation", string(e.options.Isolation))
	probe.Stderr = &complaint
	said, err := probe.Output()
	if json.Unmarshal(said, &isolation) != nil {
		return finding{verdict: skipped, text: "needs an agenthost of the same release"}
	}
	fix := wayToFull(os.DirFS("/"), host, sandbox.InContainer())
	switch level := isolation.Level; {
	case level == sandbox.Unconfined && e.options.AllowUnconfined && e.options.Isolation != sandbox.Full:
		return finding{warned, "none: this kernel cannot confine tools, and --allow-unconfined accepts that", fix}
	case err != nil && level == sandbox.Unconfined:
		return fail(errors.New(complaint.String()), fix+"\nOr use Linux 6.2 or later with Landlock enabled, or accept the risk with --allow-unconfined.")
	case err != nil:
		return fail(errors.New(complaint.String()), fix)
	case level == sandbox.Full:
		return pass("full: tools have namespaces of their own")
	case isolation.Obstacle == "":
		return pass("basic, as --isolation asks")
	default:
		return finding{warned, "basic: Landlock and seccomp, without namespaces (" + isolation.Obstacle + ")", fix}
	}
}

// wayToFull is what lets host make namespaces on the machine whose files are root.
func wayToFull(root fs.FS, host string, inContainer bool) string {
	is := func(setting, value string) bool {
		text, _ := fs.ReadFile(root, "proc/sys/"+setting) // A kernel without the setting is not held back by it.
		return strings.TrimSpace(string(text)) == value
	}
	const lead = "For full isolation, "
	sysctl := func(setting string) string {
		return lead + "run: echo " + setting + " | sudo tee /etc/sysctl.d/60-agenthost.conf | sudo sysctl -p-"
	}
	switch {
	case inContainer:
		return lead + "start the container with: --security-opt seccomp=unconfined --security-opt apparmor=unconfined " +
			"--security-opt systempaths=unconfined (for a pod, see docs/agentweaver.md)"
	case is("user/max_user_namespaces", "0"):
		return sysctl("user.max_user_namespaces=15000")
	case is("kernel/unprivileged_userns_clone", "0"):
		return sysctl("kernel.unprivileged_userns_clone=1")
	case is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		profile := fmt.Sprintf("abi <abi/4.0>, profile agenthost %q flags=(unconfined) { userns, }", host)
		return lead + "run: echo '" + strings.ReplaceAll(profile, "'", `'\''`) + "' | sudo tee /etc/apparmor.d/agenthost | sudo apparmor_parser -r"
	}
	return lead + "run agentctl where this succeeds: unshare --user --map-current-user --pid --fork --mount-proc true"
}
