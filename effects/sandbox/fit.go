package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// javaOptions is read by every JVM. Several parts of the sandbox add to it.
const javaOptions = "JAVA_TOOL_OPTIONS"

// rootSecrets are the files in the system's folders that root owns, and so may
// read without any capability.
var rootSecrets = []string{"/etc/shadow*", "/etc/gshadow*", "/etc/ssh/*_key", "/etc/ssl/private/*", "/etc/pki/tls/private/*", "/etc/krb5.keytab"}

// containerMarks are what Docker, Podman and Kubernetes leave in a container.
var containerMarks = []string{"/.dockerenv", "/run/.containerenv", "/var/run/secrets/kubernetes.io"}

// fitFull adjusts the system's files, which only a mount namespace can.
func (p *Process) fitFull() error {
	// The JVM and ssh look the home up in /etc/passwd, whatever HOME says.
	passwd, _ := os.ReadFile("/etc/passwd") // Without one, tools get their own entry alone.
	own := filepath.Join(p.policy.state, "passwd")
	if err := os.WriteFile(own, []byte(withHome(string(passwd), p.jail.home)), 0o600); err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks("/etc/passwd"); err == nil {
		p.plan.Mounts = append(p.plan.Mounts, mount{own, target, true})
	}
	for _, path := range p.findRootSecrets() {
		p.plan.Mounts = append(p.plan.Mounts, mount{os.DevNull, path, true})
	}
	return nil
}

// findRootSecrets lists those that tools could read, and that the person did not open.
func (p *Process) findRootSecrets() (secrets []string) {
	if os.Geteuid() != 0 {
		return nil
	}
	for _, pattern := range rootSecrets {
		paths, _ := filepath.Glob(pattern) // The patterns are well formed.
		for _, path := range paths {
			asked := slices.ContainsFunc(p.jail.allowed, func(dir string) bool { return files.Within(path, dir) })
			if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && !asked {
				secrets = append(secrets, path)
			}
		}
	}
	return secrets
}

// readAround grants a path but for what is hidden in it. Landlock can only allow,
// so that is done in pieces, and what is made beside them later stays closed.
func (p *Process) readAround(path string, hidden []string) {
	around, granted := policy{links: p.policy.links, shared: p.policy.shared}, &p.plan.Grants
	for _, path := range hidden {
		around.closed = append(around.closed, zone{path: path})
	}
	if around.whole(path) != nil && !isZone(around.closed, path) {
		granted.List = append(granted.List, path)
	}
	granted.Read = append(granted.Read, slices.DeleteFunc(around.carve(path), cannotSend)...)
}

// withHome gives this user an entry with that home.
func withHome(passwd, home string) string {
	const nameAt, uidAt, fieldCount = 0, 2, 7
	name, others := "agent", ""
	for line := range strings.Lines(passwd) {
		if fields := strings.Split(line, ":"); len(fields) == fieldCount && fields[uidAt] == strconv.Itoa(os.Geteuid()) {
			name = fields[nameAt]
		} else {
			others += line
		}
	}
	return fmt.Sprintf("%s:x:%d:%d::%s:/bin/bash\n%s", name, os.Geteuid(), os.Getegid(), home, others)
}

// fitBasic closes root's secrets, opens what a container has to itself, and tells
// the JVM what it would not learn from HOME and TMPDIR.
func (p *Process) fitBasic() error {
	read, secrets := p.plan.Grants.Read, p.findRootSecrets()
	p.plan.Grants.Read = nil
	for _, path := range read {
		p.readAround(path, secrets)
	}
	if InContainer() && !p.jail.options.isApart() {
		p.plan.Grants.Terminals = true
		for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
			if !p.holdsProtected(dir) {
				p.plan.Grants.Write = append(p.plan.Grants.Write, dir)
			}
		}
	}
	p.plan.Env = append(p.plan.Env, fmt.Sprintf(`%s="-Duser.home=%s" "-Djava.io.tmpdir=%s"`, javaOptions, p.jail.home, p.temp))
	return nil
}

// InContainer reports whether this process has /tmp, /dev/shm and the terminals to itself.
func InContainer() bool {
	// Toolbox and Distrobox share these folders with the desktop that they run on.
	if exists("/run/.toolboxenv") || exists("/run/host/etc") {
		return false
	}
	return os.Getenv("KUBERNETES_SERVICE_HOST") != "" || slices.ContainsFunc(containerMarks, exists)
}

// holdsProtected reports whether anything lies in dir that tools must not write.
func (p *Process) holdsProtected(dir string) bool {
	executable, _ := os.Executable()
	protected := slices.Concat(p.plan.Grants.Read, p.plan.Grants.Connect, []string{executable, os.Getenv("HOME")})
	for _, z := range p.policy.closed {
		protected = append(protected, z.path)
	}
	return slices.ContainsFunc(protected, func(path string) bool { return files.Within(path, dir) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
