package strict

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// A host that passes the suite shows that the layer admits enough. This shows that it hides our additions.
func TestTheLayerHasOnlyWhatUpstreamHas(t *testing.T) {
	const placement = "/internal/projects/p/runs/r/environments/e/coordination/sessions/s/runtime-bootstrap/profiles/d/readiness"
	embedded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", `"ours"`)
		_, _ = io.WriteString(w, "saw "+r.Header.Get("Authorization")+r.Header.Get("If-None-Match")+r.Header.Get("Agenthost-Charge")+".")
	})
	for _, test := range []struct {
		name, owner, method, path, body string
		status                          int
		reply, refusal                  string
	}{
		{"upstream's route", "environment", "GET", placement, "", 200, "saw bearer.", ""},
		{"another owner's", "events", "GET", placement, "", 404, "", ""},
		{"ours", "orchestrator", "POST", "/internal/runtime/turns/completion", "{}", 404, "", ""},
		{"a later one", "orchestrator", "POST", "/internal/runtime/actions/authorize-content", "{}", 404, "", ""},
		{"an unknown member", "orchestrator", "POST", "/internal/runtime/actions/authorize", `{"ours":1}`, 400, unreadable, `"ours"`},
		{"an unknown value", "events", "POST", "/internal/sessions/s/material", `{"kind":"ours"}`, 400, unreadable, `"ours"`},
		{"an unknown action", "orchestrator", "POST", "/internal/runtime/actions/authorize", `{"actionId":"skill.read"}`, 403, "runtime_action_invalid", "skill.read"},
	} {
		t.Run(test.name, func(t *testing.T) {
			u, reply := New(Earlier, Model{}), httptest.NewRecorder()
			request := httptest.NewRequest(test.method, test.path, strings.NewReader(test.body))
			request.Header = http.Header{"Authorization": {"bearer"}, "If-None-Match": {`"ours"`}, "Agenthost-Charge": {"1"}}
			u.Serve(test.owner, embedded, reply, request)
			must.Equal(t, "the status", reply.Code, test.status)
			must.Equal(t, "the ETag", reply.Header().Get("Etag"), "")
			must.Contain(t, reply.Body.String(), test.reply)
			refusals := u.Refusals()
			must.Equal(t, "the refusals", len(refusals), min(len(test.refusal), 1))
			for _, refusal := range refusals {
				must.Contain(t, refusal.Error(), test.refusal)
			}
		})
	}
}
