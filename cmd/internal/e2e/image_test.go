package e2e

import (
	"crypto/x509"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/copilot/install"
	"github.com/agenthost/agenthost/effects/copilot/manifest"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/transport/client"
)

func copyRuntime(t *testing.T) string {
	t.Helper()
	installed, err := install.DefaultDir()
	copied := t.TempDir()
	if err = errors.Join(err, install.Ensure(t.Context(), installed, t.Output()), os.CopyFS(copied, os.DirFS(installed))); err != nil {
		t.Fatal(err)
	}
	return copied
}

// verifyRuntime runs the binary's own check, and returns all that it printed.
func (r rig) verifyRuntime(dir string) (output string, status int) {
	r.Helper()
	binary, err := harness.Agenthost()
	must.OK(r, err)
	command := exec.CommandContext(r.Context(), binary, "--verify-native-runtime")
	command.Dir, command.Env = r.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "AgentHost__NativeRuntimeDirectory=" + dir}
	printed, _ := command.CombinedOutput() // The status tells.
	return string(printed), command.ProcessState.ExitCode()
}

func TestADamagedRuntimeStopsTheHostAndIsNamed(t *testing.T) {
	t.Parallel()
	dir := copyRuntime(t)
	r := open(t, func(o *stack.Options) { o.RuntimeDir = dir })
	file, extra := filepath.Join(dir, manifest.TreeName, "package.json"), filepath.Join(dir, manifest.TreeName, "added.js")
	elsewhere := filepath.Join(dir, "package.json")
	original, err := os.ReadFile(file)
	must.OK(r, err)
	must.OK(r, os.WriteFile(elsewhere, original, 0o600))
	for complaint, damage := range map[string]func() error{
		`"package.json" is changed`: func() error { return os.WriteFile(file, append([]byte(" "), original[1:]...), 0o600) },
		`"package.json" is missing`: func() error { return os.Remove(file) },
		`"package.json" is a link`:  func() error { return errors.Join(os.Remove(file), os.Symlink(elsewhere, file)) },
		`"added.js" is extra`:       func() error { return os.WriteFile(extra, nil, 0o600) },
	} {
		r.step(complaint, func(r rig) {
			must.OK(r, damage())
			host, err := r.Spawn()
			must.OK(r, err)
			must.Equal(r, "the host's exit status", host.ExitCode(), 1)
			must.Contain(r, host.Wait().Error(), complaint)
			output, status := r.verifyRuntime(dir)
			must.Equal(r, "the check's exit status", status, 1)
			must.Contain(r, output, complaint)
			must.OK(r, errors.Join(os.RemoveAll(extra), os.RemoveAll(file), os.WriteFile(file, original, 0o600)))
		})
	}
	report, status := r.verifyRuntime(dir)
	must.Equal(r, "the check's exit status", status, 0)
	must.Contain(r, report, `"runtimeVersion":"`+manifest.RuntimeVersion+`"`)
}

func TestARenewedCertificateIsServedWithoutARestart(t *testing.T) {
	t.Parallel()
	r, renewed := start(t), open(t)
	caller := client.New(r.Host().URL, renewed.Owners.CAPool(), "")
	defer caller.Close()
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](caller.Live(t.Context())); !untrusted {
		t.Fatal("the other authority vouches for the first certificate")
	}
	certificate, key := r.Owners.HostCertificate()
	newCertificate, newKey := renewed.Owners.HostCertificate()
	must.OK(r, errors.Join(os.Rename(newCertificate, certificate), os.Rename(newKey, key)))
	must.OK(r, caller.Ready(t.Context()))
}
