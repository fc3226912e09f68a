package sandbox

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// withKernel runs a function on a thread whose children find some calls forbidden.
func withKernel(t *testing.T, rules []rule, run func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // The filter ends with the thread.
		must.OK(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		must.Value(installFilter(rules, 0))(t)
		run()
	}()
	<-done
}

var (
	noClone    = rule{call: unix.SYS_CLONE, when: []condition{{0, unix.CLONE_NEWUSER, unix.CLONE_NEWUSER}}, action: deny}
	noMount    = rule{call: unix.SYS_MOUNT, action: deny}
	noLandlock = rule{call: unix.SYS_LANDLOCK_CREATE_RULESET, action: absent}
)

func TestTheBestLevelThatWorksIsChosen(t *testing.T) {
	for name, c := range map[string]struct {
		kernel      []rule
		wanted, got Level
		says        string
	}{
		"everything is there":       {nil, "", Full, ""},
		"basic is asked for":        {nil, Basic, Basic, ""},
		"no Landlock":               {[]rule{noLandlock}, "", Full, ""},
		"a restricted pod":          {[]rule{noClone}, "", Basic, "clone: operation not permitted"},
		"namespaces without rights": {[]rule{noMount}, "", Basic, "mount: operation not permitted"},
		"full is asked for in vain": {[]rule{noClone}, Full, Basic, "full isolation was asked for, but cannot be set up: clone"},
		"neither":                   {[]rule{noClone, noLandlock}, "", Unconfined, "AgentHost__AllowUnconfined"},
	} {
		t.Run(name, func(t *testing.T) {
			withKernel(t, c.kernel, func() {
				isolation, err := Probe(c.wanted, "")
				must.Equal(t, "the level", isolation.Level, c.got)
				must.Equal(t, "whether it is refused", err != nil, c.got == Unconfined || c.wanted != "" && c.got != c.wanted)
				must.Contain(t, fmt.Sprint(isolation.Obstacle, err), c.says)
			})
		})
	}
}

func TestFullHoldsWithoutLandlock(t *testing.T) {
	root, options := layout(t)
	outside := write(t, root+"/outside", "private")
	withKernel(t, []rule{noLandlock}, func() {
		sh := startShell(t, options, Program{})
		for _, script := range []string{
			"cat " + outside, "chmod 644 " + outside, "chmod 666 /dev/null", "echo x >/etc/new", ": >>/proc/sys/kernel/domainname",
			"cat /proc/1/environ", "ls /proc/1/root/", fmt.Sprint("cat /proc/", os.Getpid(), "/cmdline"), "unshare -Urm mount -t tmpfs none /usr",
		} {
			sh.isDenied(script)
		}
	})
}

func TestFullHasItsOwnTmpAndTerminals(t *testing.T) {
	_, options := layout(t)
	sh := startShell(t, options, Program{})
	sh.succeeds(`echo x >/tmp/own-$$ && echo x >/var/tmp/own && echo x >/dev/shm/own && echo x | cat /dev/stdin`)
	must.Equal(t, "the terminal", sh.succeeds("script -qec tty /dev/null"), "/dev/pts/0")
	must.Equal(t, "the machine's /dev/shm", unix.Access("/dev/shm/own", unix.F_OK), error(unix.ENOENT))
}

func TestAClosedNetworkLeavesOnlyTheServices(t *testing.T) {
	_, options := layout(t)
	options.ClosedNetwork = true
	outside := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { must.OK(t, outside.Close()) }()
	greeter := func(listener net.Listener) []string {
		go func() {
			defer func() { _ = listener.Close() }()
			if conn, err := listener.Accept(); err == nil {
				_, _ = io.WriteString(conn, "hello")
				_ = conn.Close()
			}
		}()
		return []string{fmt.Sprint("PORT=", listener.Addr().(*net.TCPAddr).Port)}
	}
	sh := startShell(t, options, Program{Services: []Service{{netip.MustParseAddrPort("127.0.0.1:80"), greeter}, {netip.MustParseAddrPort("127.0.0.1:8080"), greeter}}})
	must.Equal(t, "the greetings", sh.succeeds("cat </dev/tcp/127.0.0.1/80; cat </dev/tcp/127.0.0.1/$PORT"), "hellohello")
	sh.isDenied(fmt.Sprint("cat </dev/tcp/127.0.0.1/", outside.Addr().(*net.TCPAddr).Port))
}

// The default profile of containerd 1.6 refuses that call, for one.
func TestConnectionsAreJudgedWithoutProcessVMReadv(t *testing.T) {
	_, options := layout(t)
	options.ClosedNetwork, options.Isolation = true, Basic
	outside := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { must.OK(t, outside.Close()) }()
	withKernel(t, []rule{{call: unix.SYS_PROCESS_VM_READV, action: deny}}, func() {
		said, _ := startShell(t, options, Program{}).run(fmt.Sprint("(LC_ALL=C; : </dev/tcp/127.0.0.1/", outside.Addr().(*net.TCPAddr).Port, ")"))
		must.Contain(t, said, "Connection refused") // So the address was read.
	})
}
