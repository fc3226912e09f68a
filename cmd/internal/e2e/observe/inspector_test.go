package observe

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestTheInspectorNeedsItsSecretAndItsHostNameAndOnlyReads(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, script)
	id := uuid.New()
	must.OK(t, <-s.Begin(stack.Message{ID: id, Text: prompt}))
	page := inspect(t, s)
	address := must.Get(url.Parse(page))
	if address.Hostname() != "127.0.0.1" {
		t.Fatalf("the inspector is at %s", page)
	}
	for path, want := range map[string]string{
		"": `data-diagram="turn"`, "state": `"spentMs"`, "conversation": prompt, "texts?id=" + id.String(): private + " answer",
		"calls?id=" + id.String(): "sleep 0.05", "assets/script/page.js": "poll", "diagram.css": ".lit",
	} {
		status, header, body := fetch(get(t, page+path))
		if status != http.StatusOK || !strings.Contains(body, want) || strings.Contains(body, must.Get(s.Endpoint()).Token.Reveal()) {
			t.Errorf("GET /%s: %d, want %q and no bearer in %.300s", path, status, want, body)
		}
		must.Contain(t, header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "trusted-types 'none'")

		renamed, posted := get(t, page+path), get(t, page+path)
		renamed.Host, posted.Method = "inspector.example:"+address.Port(), http.MethodPost
		for request, want := range map[*http.Request]int{
			get(t, "http://"+address.Host+"/"+path):       http.StatusForbidden,
			get(t, "http://"+address.Host+"/wrong/"+path): http.StatusForbidden,
			renamed: http.StatusMisdirectedRequest,
			posted:  http.StatusMethodNotAllowed,
		} {
			if status, _, _ := fetch(request); status != want {
				t.Errorf("%s %s as %s: %d, want %d", request.Method, request.URL, request.Host, status, want)
			}
		}
	}
	for _, path := range []string{"state?from=-1", "conversation?journal=x", "diff?id=1", "calls"} {
		status, _, _ := fetch(get(t, page+path))
		must.Equal(t, "the status of "+path, status, http.StatusBadRequest)
	}
}
