package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestToolsWriteOnlyTheirOwnPlaces(t *testing.T) {
	atEachLevel(t, func(t *testing.T, root string, options Options) {
		outside := write(t, root+"/outside", "private")
		config := write(t, options.StateDir+"/runtime/config", "settings")
		write(t, options.StateDir+"/runtime/log/events", "")
		sh := startShell(t, options, Program{ReadOnly: []string{options.StateDir + "/runtime"}, Writable: []string{options.StateDir + "/runtime/log"}})
		sh.succeeds(`mkdir d && echo a >d/f && ln d/f g && mv d/f "$TMPDIR" && echo b >~/f && echo c >/dev/null && head -c1 /dev/urandom >r`)
		sh.succeeds("cat " + config + " && echo x >>../state/runtime/log/events")
		for _, script := range []string{
			"cat ../outside", "ln -s ../outside link && cat link", "ln ../outside hard",
			"echo x >/usr/new", "echo x >/new", "echo x >" + config, ": >>/proc/sys/kernel/domainname",
			"echo x >../state/runtime/mcp-config.json", "mknod disk b 7 0",
		} {
			sh.isDenied(script)
		}
		sh.run("echo x >../new; truncate -s0 ../outside; rm ../outside") // At Full these are in the tools' own /tmp.
		must.Equal(t, "the entries outside", len(must.Get(os.ReadDir(root))), 3)
		if got := string(must.Get(os.ReadFile(outside))); got != "private" {
			t.Errorf("the file outside now holds %q", got)
		}
	})
}

func TestToolsHaveNoPrivileges(t *testing.T) {
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		status := startShell(t, options, Program{}).succeeds("cat /proc/self/status")
		for _, want := range []string{"CapPrm:\t0000000000000000", "CapEff:\t0000000000000000", "CapAmb:\t0000000000000000", "NoNewPrivs:\t1"} {
			if !strings.Contains(status, want) {
				t.Errorf("no %q in\n%s", want, status)
			}
		}
	})
}

func TestToolsCannotReachTheHostOrTheSupervisor(t *testing.T) {
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		sh := startShell(t, options, Program{})
		for _, pid := range []string{fmt.Sprint(os.Getpid()), fmt.Sprint(sh.cmd.Process.Pid), "$PPID"} {
			for _, script := range []string{"kill -0 %s", "cat /proc/%s/environ", "head -c1 /proc/%s/mem", "cat /proc/%s/fd/2", "prlimit --pid %s --core=0:"} {
				sh.isDenied(fmt.Sprintf(script, pid))
			}
		}
		sh.isDenied("for thread in $(ls /proc/$PPID/task); do kill -0 $thread && exit; done")
		sh.succeeds("(ulimit -n 100)")
		if got := sh.succeeds("ls /proc/self/fd"); got != "0\n1\n2\n3" {
			t.Errorf("a tool has the descriptors %q; want the standard three and its listing", got)
		}
		if _, err := net.Dial("unix", sh.Args[1]); err == nil {
			t.Error("the control address is still open")
		}
	})
}

func TestToolsCannotCallAbstractSocketsOutside(t *testing.T) {
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		name := fmt.Sprint("workspace-test-", os.Getpid())
		listener := must.Get(net.Listen("unix", "@"+name))
		defer func() { must.OK(t, listener.Close()) }()
		startShell(t, options, Program{}).isDenied(
			`perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0); connect(S, pack("S", AF_UNIX) . "\0` + name + `") or die $!'`)
	})
}

func TestAnOpaqueProgramIsClosedToItsChildren(t *testing.T) {
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		startShell(t, options, Program{}).succeeds("cat /proc/$$/environ >/dev/null")
		sh := startShell(t, options, Program{Opaque: true})
		for _, script := range []string{"cat /proc/$$/environ", "head -c1 /proc/$$/mem", "tee /proc/$$/fd/1"} {
			sh.isDenied(script)
		}
		sh.sweep()
	})
}

func TestProtectHost(t *testing.T) {
	must.OK(t, ProtectHost())
	if dumpable := must.Get(unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)); dumpable != 0 {
		t.Errorf("dumpable = %d", dumpable)
	}
}

func TestHomeLastsAndCannotRedirectTheHost(t *testing.T) {
	root, options := layout(t)
	startShell(t, options, Program{}).succeeds("echo kept >~/note; ln -sf " + root + "/planted ~/.gitconfig; chmod 0 ~")
	if got := startShell(t, options, Program{}).succeeds("cat ~/note"); got != "kept" {
		t.Errorf("the note reads %q", got)
	}
	if _, err := os.Lstat(root + "/planted"); err == nil {
		t.Error("the host wrote through a tool's link")
	}
}

func TestToolchainsInTheHomeRunButTheHomeStaysClosed(t *testing.T) {
	atEachLevel(t, func(t *testing.T, root string, options Options) {
		home := root + "/home"
		program := func(path, data string) string {
			return write(t, home+path, "#!/bin/sh\ncat "+write(t, home+data, "works"))
		}
		program("/bin/own", "/bin/data")
		program("/.local/bin/pip", "/.local/lib/site")
		program("/.nvm/versions/node/v22/bin/npx", "/.nvm/versions/node/v22/share/data")
		program("/.cargo/bin/rustup", "/.rustup/toolchains/stable")
		program("/go/bin/lint", "/go/bin/data")
		must.OK(t, os.Symlink(program("/.local/share/pipx/black/bin/black", "/.local/share/pipx/black/lib/site"), home+"/.local/bin/black"))
		write(t, home+"/.nvm/versions/node/v22/include/node/node.h", "")
		write(t, home+"/.local/include/node/node.h", "")
		private := []string{"/.ssh/id", "/lib/notes", "/.local/share/keyrings/login", "/.cargo/credentials.toml", "/go/src/private.go", "/.netrc"}
		for _, path := range private {
			write(t, home+path, "private")
		}
		// Neither a link to data nor one that tools can rewrite grants its target.
		must.OK(t, os.Symlink(home+"/.ssh", home+"/bin/keys"))
		must.OK(t, os.Symlink(home+"/.ssh", options.Workspace+"/bin"))
		t.Setenv("HOME", home)
		t.Setenv("PATH", strings.ReplaceAll("~:~/bin:~/.local/bin:~/.nvm/versions/node/v22/bin:~/.cargo/bin:~/go/bin:~/../work/bin:/tmp:/usr/bin:/bin", "~", home))
		sh := startShell(t, options, Program{})
		sh.succeeds(`own && pip && npx && rustup && lint && black && ls "$RUSTUP_HOME"`)
		if listed, _ := sh.run("ls -a " + home); strings.Contains(listed, ".ssh") {
			t.Errorf("a tool listed the home: %s", listed)
		}
		for _, path := range private {
			sh.isDenied("cat " + home + path)
		}
	})
}

func TestGrantsAreCarvedAroundSecrets(t *testing.T) {
	atEachLevel(t, func(t *testing.T, root string, options Options) {
		key, state := write(t, root+"/tls/data/key", "private"), write(t, options.StateDir+"/db", "private")
		readable := []string{write(t, root+"/tls/data/cert", ""), write(t, root+"/docs/guide", "")}
		must.OK(t, os.Symlink("data/key", root+"/tls/key"))
		options.AllowRead, options.Secrets = []string{root}, []string{root + "/tls/key", root + "/tls/later.json"}
		sh := startShell(t, options, Program{})
		sh.succeeds("cat " + strings.Join(readable, " "))
		for _, path := range []string{key, root + "/tls/key", state, write(t, root+"/tls/later.json", "private")} {
			sh.isDenied("cat " + path)
		}
		sh.isDenied("echo x >" + readable[1])
	})
}

func TestUnsafeOptionsAreRefusedWithTheCause(t *testing.T) {
	root, good := layout(t)
	write(t, root+"/home/file", "")
	t.Setenv("HOME", root+"/home")
	must.OK(t, os.Symlink(root+"/home", good.Workspace+"/link"))
	must.OK(t, os.Symlink("loop", root+"/loop"))
	for cause, change := range map[string]func(*Options){
		"it contains the state directory":    func(o *Options) { o.Workspace = root },
		"it is the state directory":          func(o *Options) { o.Workspace = o.StateDir },
		"workspace: it is the user's home":   func(o *Options) { o.Workspace = root + "/home" },
		"is not a directory":                 func(o *Options) { o.Workspace = root + "/home/file" },
		"it contains the private path":       func(o *Options) { o.Secrets = []string{o.Workspace + "/key"} },
		"home: it is the user's home":        func(o *Options) { o.AllowRead = []string{root + "/home"} },
		"name the folders in it":             func(o *Options) { o.AllowRead = []string{"/tmp"} },
		"it is part of the state directory":  func(o *Options) { o.AllowRead = []string{o.StateDir} },
		"it is part of the device directory": func(o *Options) { o.AllowRead = []string{"/dev"} },
		"through a link in the workspace":    func(o *Options) { o.AllowRead = []string{o.Workspace + "/link/file"} },
		"write /tmp: it contains":            func(o *Options) { o.AllowWrite = []string{"/tmp"} },
		"it holds the kernel's settings":     func(o *Options) { o.AllowWrite = []string{"/proc/sys"} },
		"contains the tools' lasting":        func(o *Options) { o.LastingDir = o.Workspace + "/tools" },
		"HOME is set by the sandbox":         func(o *Options) { o.Env = []string{"HOME=/"} },
		"by its name alone is not set":       func(o *Options) { o.Env = []string{"NO_SUCH_VARIABLE"} },
		"too many levels":                    func(o *Options) { o.AllowRead = []string{root + "/loop"} },
		"no such file":                       func(o *Options) { o.AllowRead = []string{root + "/absent"} },
	} {
		options := good
		change(&options)
		if _, err := NewJail(options); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	_, err := must.Get(NewJail(good)).Launch(Program{Path: "/bin/true", ReadOnly: []string{good.StateDir}})
	if err == nil || !strings.Contains(err.Error(), "it is the state directory") {
		t.Errorf("granting the state directory: %v", err)
	}
}

func TestEverydayToolsWork(t *testing.T) {
	_, options := layout(t)
	for name, text := range map[string]string{
		"go.mod":       "module example\n",
		"a_test.go":    "package a\nimport \"testing\"\nfunc TestA(t *testing.T) { t.TempDir() }\n",
		"package.json": `{"scripts": {"test": "node -e \"console.log(6 * 7)\""}}`,
		"monitor":      "#!/bin/sh\ntouch monitored\n",
	} {
		write(t, options.Workspace+"/"+name, text)
	}
	// Building the standard library anew in the private home would take a minute.
	cache := strings.TrimSpace(string(must.Get(exec.Command("go", "env", "GOCACHE").Output())))
	must.OK(t, os.MkdirAll(cache, 0o700))
	sh := startShell(t, options, Program{Writable: []string{cache}, Env: []string{"GOCACHE=" + cache, "npm_config_update_notifier=false"}})
	for script, want := range map[string]string{
		"go test -vet=off .": "ok",
		"npm test":           "42",
		"git init -q && git config core.fsmonitor ./monitor && git add . && git commit -qm first && git status -s && test ! -e monitored && git log --format=%s": "first",
	} {
		if got := sh.succeeds(script); !strings.Contains(got, want) {
			t.Errorf("%s printed %q, want %q", script, got, want)
		}
	}
}
