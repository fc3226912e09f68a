package contract

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// onlyWithAgentweaver are the operations that need a route which the embedded owners lack.
var onlyWithAgentweaver = []string{"readinessEvidence", "readLimitDenial", "authorizeContent", "lookUpLimitDenial", "readPod"}

func TestRealTrafficKeepsToTheContracts(t *testing.T) {
	c := contracts{host: load(t, "host.yaml"), owners: load(t, "owners.yaml")}
	if !slices.Contains(c.host.unseen(), "send: 200") {
		t.Fatal("an operation counts as seen before any traffic")
	}
	passed := t.Run("traffic", func(t *testing.T) {
		for name, scenario := range scenarios {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				scenario(t, c)
			})
		}
	})
	if !passed {
		return
	}
	t.Run("all that is documented was seen", func(t *testing.T) {
		for _, missing := range append(c.host.unseen(), c.owners.unseen()...) {
			if operation, _, _ := strings.Cut(missing, ":"); !slices.Contains(onlyWithAgentweaver, operation) {
				t.Errorf("never seen: %s", missing)
			}
		}
	})
	t.Run("faults are caught", func(t *testing.T) { faultsAreCaught(t, c) })
}

// faultsAreCaught spoils real exchanges, each in one place.
func faultsAreCaught(t *testing.T, c contracts) {
	request := func(old, spoilt string) func(*exchange) {
		return func(e *exchange) { e.body = bytes.Replace(e.body, []byte(old), []byte(spoilt), 1) }
	}
	reply := func(old, spoilt string) func(*exchange) {
		return func(e *exchange) { e.reply = bytes.Replace(e.reply, []byte(old), []byte(spoilt), 1) }
	}
	done := func(operation string) outcome { return outcome{operation, "200"} }
	conflict := outcome{response: "#/components/responses/Conflict"}
	for name, fault := range map[string]struct {
		contract *contract
		outcome  outcome
		spoil    func(*exchange)
	}{
		"a second part":                {c.host, done("send"), request(`"parts":[`, `"parts":[{"kind":"text","text":"x"},`)},
		"a long hash":                  {c.host, done("configure"), request(`"configurationHash":"`, `"configurationHash":"0`)},
		"a bad identifier, deep down":  {c.host, done("suspend"), request(`"runId":"`, `"runId":" `)},
		"an unknown member in a reply": {c.host, done("activate"), reply(`"sourceGrant":{`, `"sourceGrant":{"credentialValue":"x",`)},
		"a code of another status":     {c.host, conflict, func(e *exchange) { e.status = http.StatusForbidden }},
		"a bad Agenthost-Sent":         {c.host, conflict, func(e *exchange) { e.replyHeader.Set(wire.HeaderSent, "maybe") }},
		"a cacheable reply":            {c.host, done("live"), func(e *exchange) { e.replyHeader.Del("Cache-Control") }},
		"an undocumented status":       {c.host, done("send"), func(e *exchange) { e.status = http.StatusAccepted }},
		"an undocumented route":        {c.owners, done("consume"), func(e *exchange) { e.target += "/again" }},
		"another owner's route":        {c.owners, done("consume"), func(e *exchange) { e.owner = "events" }},
		"an unknown member in a call":  {c.owners, done("authorize"), request(`{`, `{"prompt":"x",`)},
		"a missing member":             {c.owners, done("readRegistration"), reply(`"executionFence":`, `"fence":`)},
		"an unknown enum value":        {c.owners, done("readPlacement"), reply(`"state":"ready"`, `"state":"warm"`)},
		"another version":              {c.owners, done("writeMaterial"), reply(`"contractVersion":1`, `"contractVersion":2`)},
		"a fault inside a nullable":    {c.owners, done("beginTurn"), reply(`"registrationRevision":`, `"registrationRevision":-`)},
	} {
		t.Run(name, func(t *testing.T) {
			e := fault.contract.seen[fault.outcome]
			e.replyHeader = e.replyHeader.Clone()
			must.OK(t, cmp.Or(fault.contract.judge(e)))
			fault.spoil(&e)
			if cmp.Or(fault.contract.judge(e)) == nil {
				t.Error("it passed")
			}
		})
	}
}
