package a2a

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestAPersonIsAskedAboutConnections(t *testing.T) {
	t.Parallel()
	// The person's own proxy stands for the internet, so the address below is never dialled.
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(upstream.Close)
	s := harness.Start(t, obey, func(o *stack.Options) {
		o.Settings["HTTP_PROXY"], o.Settings["http_proxy"] = upstream.URL, upstream.URL
	})
	stop := must.Value(control.Serve(s.Stack))(t)
	t.Cleanup(func() { must.OK(t, stop()) })
	dir := "--dir=" + string(s.Dir)
	// fetch makes two connections, one after the other, and writes their statuses to a file.
	fetch := func(port int, file string) string {
		return fmt.Sprintf(`run for i in 1 2; do exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; `+
			`printf 'GET http://203.0.113.7:%d/ HTTP/1.0\r\n\r\n' >&3; read -r _ status _ <&3; echo $status; done > %s`, port, file)
	}
	const question, turnOver = "[y/a/N]", "tokens in"

	p := sitAt(t, agentctl(t, "chat", dir))
	p.sees("> ").types(fetch(1, "once") + "\r")
	p.sees("│ 203.0.113.7:1", question).types("y\r")
	p.sees("│ 203.0.113.7:1", question).types("n\r")
	p.sees("a person refused it; to allow it, start with --allow-net 203.0.113.7", turnOver, "> ").types(fetch(2, "no") + "\r")
	p.sees(question).types("\r")
	p.sees(turnOver, "> ").types(fetch(2, "always") + "\r")
	p.sees(question).types("a\r")
	p.sees(turnOver, "> ").types(fetch(2, "later") + "\r")
	p.sees(turnOver)

	output := must.Value(agentctl(t, "send", dir, "--json", fetch(3, "unattended")).CombinedOutput())(t)
	must.Contain(t, string(output), "--allow-net 203.0.113.7", `"refusedCalls":[{"tool":"network","subject":"203.0.113.7:3","reason":`)
	for file, want := range map[string]string{
		"once": "200\n403\n", "no": "403\n403\n", "always": "200\n200\n", "later": "200\n200\n", "unattended": "403\n403\n",
	} {
		must.Equal(t, file, written(s, file), want)
	}
}
