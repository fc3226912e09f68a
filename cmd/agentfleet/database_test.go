package main

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/spec/testing/must"
)

const password = "a-secret-word"

func TestThePasswordIsInNoCommandLineOrError(t *testing.T) {
	t.Parallel()
	database := must.Value(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer database.Close()
	var said strings.Builder
	cmd := agentfleet(t, "serve", "--dir", t.TempDir(), fmt.Sprintf("--database=postgres://fleet:%s@%s/fleet?sslmode=disable", password, database.Addr()))
	cmd.Stderr = &said
	must.OK(t, cmd.Start())
	connection := must.Value(database.Accept())(t)
	shown := string(must.Value(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", cmd.Process.Pid)))(t))
	must.OK(t, connection.Close())
	must.Contain(t, fmt.Sprint(cmd.Wait(), shown, &said), "exit status 1", "--database=***", "PostgreSQL: failed to connect")
	must.Equal(t, "whether the password shows", strings.Contains(shown+said.String(), password), false)
}

func TestNoHostInheritsThePassword(t *testing.T) {
	t.Setenv("AGENTFLEET_DATABASE", "postgres://fleet:"+password+"@database/fleet")
	t.Setenv("PGPASSWORD", password)
	env := terms.Terms{}.LocalSettings(terms.Place{Owner: func(owners.Owner) string { return "" }}, "").Environ()
	must.Equal(t, "whether the password shows", strings.Contains(fmt.Sprint(env), password), false)
}
