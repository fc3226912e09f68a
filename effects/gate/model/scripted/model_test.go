package scripted

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

// conversations is one conversation in each format, as the runtime sends it.
var conversations = map[string]string{
	"/v1/chat/completions": `{"model":"m","messages":[{"role":"system","content":"rules"},
		{"role":"user","content":"<system_reminder>\nx\n</system_reminder>"},{"role":"user","content":"one"},{"role":"assistant","content":"first"},
		{"role":"user","content":"<current_datetime>now</current_datetime>\n\ntwo"},
		{"role":"assistant","content":null,"tool_calls":[{"id":"c","function":{"name":"bash","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"c","content":"out"}],"tools":[{"function":{"name":"bash"}}],"stream":true}`,
	"/openai/v1/responses": `{"model":"m","instructions":"rules","input":[{"role":"user","content":"one"},
		{"type":"message","role":"assistant","content":[{"type":"output_text","text":"first"}]},
		{"role":"user","content":[{"type":"input_text","text":"<current_datetime>now</current_datetime>\n\ntwo"}]},
		{"type":"function_call","call_id":"c","name":"bash","arguments":"{}"},
		{"type":"function_call_output","call_id":"c","output":"out"}],"tools":[{"name":"bash"}],"stream":true}`,
	"/v1/messages": `{"model":"m","system":[{"type":"text","text":"rules"}],"messages":[{"role":"user","content":"one"},
		{"role":"assistant","content":"first"},{"role":"user","content":"two\n\n<system_reminder>x</system_reminder>"},
		{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"bash","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"out"}]}],"tools":[{"name":"bash"}],"stream":true}`,
}

const chat = "/v1/chat/completions"

func start(t testing.TB, options Options) *Server {
	s, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func call(ctx context.Context, s *Server, method, path, body string) (status int, text string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, s.URL()+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Authorization", "Bearer key")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

func post(ctx context.Context, s *Server, path string) (int, string, error) {
	return call(ctx, s, http.MethodPost, path, conversations[path])
}

func TestEveryFormatReadsAlike(t *testing.T) {
	result := Message{Role: Tool, Text: "out", CallID: "c"}
	want := Request{
		Credential: "key", Model: "m", Stream: true, Tools: []string{"bash"},
		Messages: []Message{
			{Role: System, Text: "rules"}, {Role: User, Text: "one"}, {Role: Assistant, Text: "first"}, {Role: User, Text: "two"},
			{Role: Assistant, Calls: []ToolCall{{"c", "bash", "{}"}}}, result,
		},
		Prompt: "two", Results: []Message{result}, Step: 1, EarlierTurns: 1,
	}
	reply := Bash("true").WithID("chosen")
	reply.Text, reply.ChunkRunes, reply.Usage = "héllo", 2, &Usage{Input: 4321, Output: 1}
	for path := range conversations {
		for piece, whole := range map[string]bool{`"hé"`: false, `"héllo"`: true} {
			s := start(t, Options{Script: Steps(Say("not this"), reply), Record: true, IgnoreStream: whole})
			_, text, err := post(t.Context(), s, path)
			if err != nil || !strings.Contains(text, piece) || !strings.Contains(text, `"chosen"`) || !strings.Contains(text, "4321") {
				t.Fatalf("%s answered %s, %v", path, text, err)
			}
			got := *s.Requests()[0]
			got.Format, got.Target, got.Header, got.Body = "", "", nil, nil
			if !reflect.DeepEqual(got, want) || s.Total() != *reply.Usage {
				t.Errorf("%s read %+v and counted %+v", path, got, s.Total())
			}
		}
	}
}

func TestSkipHistoryKeepsTheRunningTurn(t *testing.T) {
	s := start(t, Options{Record: true, SkipHistory: true})
	if _, _, err := post(t.Context(), s, chat); err != nil {
		t.Fatal(err)
	}
	if r := s.Requests()[0]; len(r.Messages) != 3 || r.Prompt != "two" || r.Step != 1 || !r.Stream {
		t.Errorf("read %+v", r.Messages)
	}
}

func TestFaultsReportNoUsage(t *testing.T) {
	left, leave := make(chan struct{}), make(chan struct{})
	s := start(t, Options{Script: Sequence(
		Fail(http.StatusTooManyRequests, "slow down"), Reply{Text: "half", Cut: true}, Reply{Text: "free", NoUsage: true},
	)})
	if status, text, _ := post(t.Context(), s, chat); status != http.StatusTooManyRequests || !strings.Contains(text, "slow down") {
		t.Errorf("a failure gave %d %s", status, text)
	}
	if _, text, err := post(t.Context(), s, chat); err == nil || !strings.Contains(text, "half") {
		t.Errorf("a cut stream gave %s, %v", text, err)
	}
	if _, text, err := post(t.Context(), s, chat); err != nil || strings.Contains(text, "usage") {
		t.Errorf("a reply without usage gave %s, %v", text, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	s.SetScript(func(*Request) Reply {
		cancel()
		return Reply{Hold: leave, Left: func() { close(left) }}
	})
	if _, text, err := post(ctx, s, chat); err == nil {
		t.Errorf("a held reply gave %s", text)
	}
	<-left
	if s.Count() != 4 || s.Total() != (Usage{}) {
		t.Errorf("%d requests cost %+v", s.Count(), s.Total())
	}
}

func TestHostedRoutes(t *testing.T) {
	hosted, other := start(t, Options{Hosted: true, Key: "key"}), start(t, Options{Hosted: true, Key: "other"})
	for _, route := range []struct{ method, path, want string }{
		{http.MethodGet, "/copilot_internal/user", hosted.URL()},
		{http.MethodGet, "/models", `"max_prompt_tokens":128000`},
		{http.MethodPost, "/chat/completions", `"total_nano_aiu":1000000`},
	} {
		if _, text, err := call(t.Context(), hosted, route.method, route.path, "{}"); !strings.Contains(text, route.want) {
			t.Errorf("%s gave %s, %v", route.path, text, err)
		}
		if status, _, _ := call(t.Context(), other, route.method, route.path, "{}"); status != http.StatusUnauthorized {
			t.Errorf("%s with a wrong key gave %d", route.path, status)
		}
	}
}

func TestDemo(t *testing.T) {
	results := []Message{{Text: "a"}, {Text: "b"}}
	for _, c := range []struct {
		request Request
		want    Reply
	}{
		{Request{Prompt: "hi", EarlierTurns: 2}, Say("[scripted model] You said: hi (earlier turns: 2)")},
		{Request{Prompt: strings.Repeat("é", 300)}, Say("[scripted model] You said: " + strings.Repeat("é", 200) + "… (earlier turns: 0)")},
		{Request{Prompt: "write a file\r\nRun: ls -l\r\n"}, Bash("ls -l")},
		{Request{Prompt: "run: ls", Step: 1, Results: results}, Say("[scripted model] I ran the command:\na\nb")},
		{Request{Prompt: "Create a file"}, Create("hello.txt", "Hello from AgentHost.\n")},
		{Request{Prompt: "create hello.txt", Step: 1}, Bash("cat hello.txt")},
		{Request{Prompt: "create a file", Compaction: true}, Say(Summary)},
	} {
		if got := Demo(&c.request); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%q: got %+v, want %+v", c.request.Prompt, got, c.want)
		}
	}
}

func BenchmarkRequestAfter2000Turns(b *testing.B) {
	const turn = `{"role":"user","content":"<current_datetime>2026-01-02T10:08:31.165+00:00</current_datetime>\n\nhello"},{"role":"assistant","content":"done"},`
	body := strings.Replace(conversations[chat], `"messages":[`, `"messages":[`+strings.Repeat(turn, 2000), 1)
	for name, skip := range map[string]bool{"parsed": false, "skipped": true} {
		b.Run(name, func(b *testing.B) {
			s := start(b, Options{SkipHistory: skip})
			for b.Loop() {
				if status, _, err := call(b.Context(), s, http.MethodPost, chat, body); status != http.StatusOK {
					b.Fatal(status, err)
				}
			}
		})
	}
}
