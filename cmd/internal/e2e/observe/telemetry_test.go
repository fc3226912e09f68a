package observe

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

const (
	callerTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpan  = "00f067aa0ba902b7"
	traceparent = "00-" + callerTrace + "-" + callerSpan + "-01"
)

type tracing struct{ http.RoundTripper }

func (t tracing) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Traceparent", traceparent)
	return t.RoundTripper.RoundTrip(r)
}

func tracedClient(s *harness.Stack) *client.Client {
	c := s.Host().Client()
	c.Transport = tracing{c.Transport}
	return c
}

// tracedTurn runs a turn within the caller's trace, and returns the traceparent of each call that it made.
func tracedTurn(t *testing.T, s *harness.Stack) (toOwners, toModel []string) {
	var mu sync.Mutex
	s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		mu.Lock()
		defer mu.Unlock()
		// A slow turn's authority poll, which belongs to no trace, makes neither of these.
		if call.Method == http.MethodPost && call.Owner != owners.Identity {
			toOwners = append(toOwners, call.Header.Get("Traceparent"))
		}
		return nil
	})
	must.Get(tracedClient(s).Send(t.Context(), stack.Message{Text: prompt}.Request(s.Host().Proof())))
	s.Owners.Intercept(nil)
	for _, request := range s.Scripted.Requests() {
		toModel = append(toModel, request.Header.Get("Traceparent"))
	}
	mu.Lock()
	defer mu.Unlock()
	if len(toOwners) == 0 || len(toModel) == 0 {
		t.Fatalf("the turn made %d calls to owners and %d to the model", len(toOwners), len(toModel))
	}
	return toOwners, toModel
}

func TestTheCallersTraceGoesOnWithoutAnExporter(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, script)
	toOwners, toModel := tracedTurn(t, s)
	if sent := slices.Compact(slices.Concat(toOwners, toModel)); !slices.Equal(sent, []string{traceparent}) {
		t.Errorf("the calls carried %q", sent)
	}
	must.Contain(t, s.HostLog(), `"traceId":"`+callerTrace+`"`)

	// A workspace that is gone cannot be flushed, which no code but the general one describes.
	// Only a repeated suspend gets that far, since the session is lost with its workspace.
	request := must.Get(s.Owners.PrepareSuspend())
	must.Value(tracedClient(s).Suspend(t.Context(), request))(t)
	must.Do(os.RemoveAll(s.Workspace))
	_, err := tracedClient(s).Suspend(t.Context(), request)
	if failure := wire.AsError(err); failure == nil || failure.Code != wire.CodeExecutionFailed || failure.TraceID != callerTrace {
		t.Errorf("got %#v, want %s in the caller's trace", failure, wire.CodeExecutionFailed)
	}
}

// collector takes OTLP over HTTP.
type collector struct {
	mu    sync.Mutex
	raw   strings.Builder
	spans map[string]*otlp.Span
}

func (c *collector) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	body := must.Get(io.ReadAll(r.Body))
	c.raw.Write(body)
	var data otlp.TracesData
	must.Do(proto.Unmarshal(body, &data))
	for _, span := range data.ResourceSpans[0].ScopeSpans[0].Spans {
		c.spans[hex.EncodeToString(span.SpanId)] = span
	}
}

// path names a span and its ancestors, from the caller's own down.
func (c *collector) path(id string) string {
	span := c.spans[id]
	switch {
	case id == callerSpan:
		return "caller"
	case span == nil || hex.EncodeToString(span.TraceId) != callerTrace:
		return "elsewhere"
	default:
		return c.path(hex.EncodeToString(span.ParentSpanId)) + " > " + span.Name
	}
}

func TestSpansContinueTheCallersTraceAndHoldNoText(t *testing.T) {
	t.Parallel()
	got := &collector{spans: map[string]*otlp.Span{}}
	server := httptest.NewServer(got)
	defer server.Close()
	s := harness.Start(t, script, withKey, func(o *stack.Options) { o.Settings["OTEL_EXPORTER_OTLP_ENDPOINT"] = server.URL })
	toOwners, toModel := tracedTurn(t, s)
	if err := <-s.Begin(stack.Message{Text: failedPrompt}); err == nil {
		t.Fatal("the provider took the prompt")
	}
	token := must.Get(s.Endpoint()).Token
	s.Host().Stop() // Stopping flushes the spans.

	got.mu.Lock()
	defer got.mu.Unlock()
	var paths strings.Builder
	for id := range got.spans {
		paths.WriteString(got.path(id) + "\n")
	}
	const send = "caller > request send > "
	must.Contain(t, paths.String(),
		send+"turn screen > check > POST Orchestrator\n", send+"turn store > store prompt > POST Events\n",
		send+"request model > model request\n", send+"request tool > tool authorize > authorize tool > POST Orchestrator\n",
		send+"request tool > exec.shell\n", send+"request meter > usage acknowledge > acknowledge usage > POST Events\n")
	for _, header := range slices.Concat(toOwners, toModel) {
		if fields := strings.Split(header, "-"); len(fields) != 4 || !strings.HasPrefix(got.path(fields[2]), send) {
			t.Errorf("a call carried %q, which names no span of the turn", header)
		}
	}
	must.Contain(t, got.raw.String(), "agenthost", string(wire.CodeModelRequestFailed), "gen_ai.usage.input_tokens")
	requireDiscreet(t, "a span", got.raw.String(), token)
}

func TestMetricsFollowTheHostAndHoldNoText(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, script, withKey, harness.Setting("MetricsAddress", "127.0.0.1:0"))
	address := must.See(t, "the metrics' address", func() (string, bool) {
		found := regexp.MustCompile(`"serving metrics","address":"(.+?)"`).FindStringSubmatch(s.HostLog())
		return strings.Join(found[min(1, len(found)):], ""), found != nil
	})
	await := func(lines ...string) string {
		t.Helper()
		return must.See(t, strings.Join(lines, " and "), func() (string, bool) {
			_, _, page := fetch(get(t, "http://"+address+"/metrics"))
			return page, !slices.ContainsFunc(lines, func(line string) bool { return !regexp.MustCompile("(?m)^agenthost_" + line + "$").MatchString(page) })
		})
	}
	s.Ask(prompt)
	await(`tokens_total{type="input"} 200`, `tokens_total{type="output"} 20`, `recovery_mode{mode="fresh"} 1`,
		`checks_total{result="ok"} [1-9]\d+`, `checks_total{result="denied"} 0`, `requests_total{code="ok",kind="tool"} 1`,
		`time_in_state_seconds_count{machine="turn",state="sending"} 1`, `owner_latency_seconds_count{owner="Events"} [1-9]\d*`,
		`machines{machine="bootstrap",state="ready"} 1`, `turn_duration_seconds_count 1`, `queue_depth 0`, `unacknowledged_usage 0`)

	var healed atomic.Bool
	s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		if call.Pattern == wire.PatternUsageAck && !healed.Load() {
			return errors.New("down")
		}
		return nil
	})
	s.Scripted.SetScript(scripted.Always(scripted.Say(private)))
	outcomes := []<-chan error{s.Begin(stack.Message{Text: prompt}), s.Begin(stack.Message{Text: prompt}), s.Begin(stack.Message{Text: prompt})}
	await(`unacknowledged_usage 1`, `queue_depth 2`, `waiting_for_owner{owner="Events"} 1`, `owner_calls_total{owner="Events",result="unavailable"} [1-9]\d*`)
	healed.Store(true)
	for _, outcome := range outcomes {
		must.Do(<-outcome)
	}

	must.Do(s.Owners.Revoke(owners.Registration))
	code := wire.CodeOf(<-s.Begin(stack.Message{Text: prompt}))
	page := await(`checks_total{result="denied"} 1`, `denials_total{code="`+string(code)+`",kind="send"} 1`, `unacknowledged_usage 0`, `queue_depth 0`)
	requireDiscreet(t, "a metric", page, must.Get(s.Endpoint()).Token)
	if id := regexp.MustCompile(`agenthost_.*[0-9a-f]{8}-[0-9a-f]{4}.*`).FindString(page); id != "" {
		t.Errorf("a label holds an ID: %s", id)
	}
}
