package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// toolVariable makes the test binary play a tool that uses the network.
const toolVariable = "SANDBOX_TEST_TOOL"

var serviceAddress = netip.MustParseAddrPort("127.0.0.1:80")

// networkTools are what the test binary can do in the sandbox, given a network and an address.
var networkTools = map[string]func(network, address string) error{
	"dial": func(network, address string) error {
		conn, err := net.Dial(network, address)
		if err == nil {
			_, err = io.Copy(os.Stdout, conn)
		}
		return err
	},
	"own":  func(network, address string) error { return useOwnServer(network, address, 0) },
	"busy": func(network, address string) error { return useOwnServer(network, address, 4*recentSockets) },
	"send": func(network, address string) error {
		conn, err := net.ListenPacket(network, "127.0.0.1:0")
		if err == nil {
			_, err = conn.WriteTo([]byte("tool"), must.Get(net.ResolveUDPAddr(network, address)))
		}
		return err
	},
	"fastopen": func(_, address string) error {
		socket := must.Get(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
		return unix.Sendto(socket, []byte("tool"), unix.MSG_FASTOPEN, sockaddr(netip.MustParseAddrPort(address)))
	},
	"card": func(string, string) error {
		socket := must.Get(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
		_ = unix.BindToDevice(socket, "")
		fmt.Print(must.Get(unix.GetsockoptString(socket, unix.SOL_SOCKET, unix.SO_BINDTODEVICE)))
		return nil
	},
	// "epoll" connects as nginx does: after it has set options and registered the socket.
	"epoll": func(_, address string) error {
		socket, set := must.Get(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)), must.Get(unix.EpollCreate1(0))
		must.Do(unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1))
		must.Do(unix.EpollCtl(set, unix.EPOLL_CTL_ADD, socket, &unix.EpollEvent{Events: unix.EPOLLIN}))
		if err := unix.Connect(socket, sockaddr(netip.MustParseAddrPort(address))); err != nil && !errors.Is(err, unix.EINPROGRESS) {
			return err
		}
		fmt.Print("keep-alive ", must.Get(unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_KEEPALIVE)))
		return unix.EpollCtl(set, unix.EPOLL_CTL_MOD, socket, &unix.EpollEvent{Events: unix.EPOLLOUT})
	},
	// "again" takes a port that it has just given up.
	"again": func(network, address string) error {
		first := must.Get(net.Listen(network, address))
		must.Do(first.Close())
		return useOwnServer(network, first.Addr().String(), 0)
	},
	"share": func(network, address string) error {
		_, err := sharedPort.Listen(context.Background(), network, address)
		return err
	},
	"vsock": func(string, string) error {
		_, err := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0)
		return err
	},
	// "mapped" connects as the JVM does: blocking, and to an IPv4 address from an IPv6 socket.
	"mapped": func(_, address string) error {
		socket, to := must.Get(unix.Socket(unix.AF_INET6, unix.SOCK_STREAM, 0)), netip.MustParseAddrPort(address)
		err := unix.Connect(socket, &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())})
		if flags := must.Get(unix.FcntlInt(uintptr(socket), unix.F_GETFL, 0)); flags&unix.O_NONBLOCK != 0 {
			return errors.New("the socket no longer blocks")
		}
		if err == nil {
			_, err = io.Copy(os.Stdout, os.NewFile(uintptr(socket), address))
		}
		return err
	},
}

// sharedPort listens as gRPC's servers do.
var sharedPort = net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) { must.Do(unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)) })
}}

func playTool(name string) {
	if err := networkTools[name](os.Args[1], os.Args[2]); err != nil {
		fmt.Println(err)
		unix.Exit(1)
	}
	unix.Exit(0) // Unlike a return, this skips the second that the race detector waits.
}

// useOwnServer listens, makes many other sockets, and then connects to itself.
func useOwnServer(network, address string, others int) error {
	listener := must.Get(net.Listen(network, address))
	go greet(listener, "own")
	for range others {
		must.Do(unix.Close(must.Get(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))))
	}
	conn, err := net.Dial(network, listener.Addr().String())
	if err == nil {
		fmt.Print(must.Get(bufio.NewReader(conn).ReadString('\n')))
	}
	return err
}

func greet(listener net.Listener, text string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = fmt.Fprintln(conn, text)
		_ = conn.Close()
	}
}

// otherLoopback is IPv6's, where the machine has it.
func otherLoopback() string {
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		return "127.0.0.2:0"
	}
	_ = listener.Close()
	return "[::1]:0"
}

// personsServer listens outside the sandbox.
func personsServer(t *testing.T, network, address string) string {
	listener := must.Value(net.Listen(network, address))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go greet(listener, "person")
	return listener.Addr().String()
}

// closedShell has a command "tool NAME NETWORK ADDRESS", and a Service at serviceAddress.
func closedShell(t *testing.T, options Options) *shell {
	binary := must.Get(os.Executable())
	options.ClosedNetwork = true
	s := startShell(t, options, Program{ReadOnly: []string{binary}, Services: []Service{{serviceAddress, func(listener net.Listener) []string {
		t.Cleanup(func() { _ = listener.Close() })
		go greet(listener, "host")
		return []string{"SERVICE=" + listener.Addr().String()}
	}}}})
	s.succeeds(fmt.Sprintf(`tool() { %s=$1 %q "$2" "$3"; }`, toolVariable, binary))
	return s
}

func TestClosedNetworkKeepsOwnServersAndServices(t *testing.T) {
	atEachLevel(t, func(t *testing.T, root string, options Options) {
		granted := root + "/granted"
		must.OK(t, os.Mkdir(granted, 0o700))
		options.AllowRead = []string{granted}
		personsServer(t, "unix", granted+"/socket")
		s := closedShell(t, options)
		for command, want := range map[string]string{
			"dial tcp $SERVICE":                "host",
			"epoll tcp $SERVICE":               "keep-alive 1",
			"again tcp 127.0.0.1:0":            "own",
			"share tcp 127.0.0.1:0":            "",
			"mapped tcp $SERVICE":              "host",
			"dial unix " + granted + "/socket": "person",
			"own tcp 127.0.0.1:0":              "own",
			"own tcp " + otherLoopback():       "own",
			"own tcp :0":                       "own",
			"own tcp4 0.0.0.0:0":               "own",
			"busy tcp 127.0.0.1:0":             "own",
			"own unix $TMPDIR/socket":          "own",
			"own unix relative":                "own",
			"own unixpacket packets":           "own",
			"own unix @own-$RANDOM$RANDOM":     "own",
		} {
			must.Equal(t, command, s.succeeds("tool "+command), want)
		}
	})
}

func TestClosedNetworkHidesThePersonsServers(t *testing.T) {
	atEachLevel(t, func(t *testing.T, root string, options Options) {
		s := closedShell(t, options)
		tcp, socket := personsServer(t, "tcp", "127.0.0.1:0"), personsServer(t, "unix", root+"/socket")
		_, port, _ := strings.Cut(tcp, ":")
		s.succeeds("ln -s " + socket + " link")
		for _, command := range []string{
			"dial tcp " + tcp, "dial tcp 0.0.0.0:" + port, "mapped tcp " + tcp, "fastopen tcp " + tcp,
			"dial tcp " + personsServer(t, "tcp", otherLoopback()),
			"dial unix " + socket, "dial unix link", "dial unix " + personsServer(t, "unix", "@"+root), "vsock - -",
		} {
			s.isDenied("tool " + command)
		}

		udp := must.Value(net.ListenPacket("udp", "127.0.0.1:0"))(t)
		defer udp.Close()
		s.run("tool send udp " + udp.LocalAddr().String())
		must.Get(udp.WriteTo([]byte("test"), udp.LocalAddr()))
		first := make([]byte, 4)
		_, _, err := udp.ReadFrom(first)
		must.OK(t, err)
		must.Equal(t, "the first datagram", string(first), "test")
	})
}

func TestToolsServersStayOnLoopbackAtBasic(t *testing.T) {
	_, options := layout(t)
	options.Isolation = Basic
	must.Equal(t, "the socket's network card", closedShell(t, options).succeeds("tool card - -"), "lo")
}

func TestToolsCannotShareThePersonsPortAtBasic(t *testing.T) {
	_, options := layout(t)
	options.Isolation = Basic
	persons := must.Value(sharedPort.Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	defer persons.Close()
	output, _ := closedShell(t, options).run("tool share tcp " + persons.Addr().String())
	must.Contain(t, output, "address already in use")
}

func TestToolsServersTakeAnyPortAtFull(t *testing.T) {
	_, options := layout(t)
	options.Isolation = Full
	must.Equal(t, "the greeting", closedShell(t, options).succeeds("tool own tcp 127.0.0.1:443"), "own")
}
