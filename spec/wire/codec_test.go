package wire

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/testing/must"
)

var (
	idA = uuid.MustParse("11111111-2222-3333-4444-555555555555")
	idB = uuid.MustParse("aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee")
)

// exampleText returns an example body in canonical spelling, with its members in their own order.
func exampleText(name string) string {
	text := jsontext.Value(must.Get(os.ReadFile("testdata/" + name + ".json")))
	if err := text.Format(); err != nil {
		panic(err)
	}
	return string(text)
}

func example[T any](name string) T { return must.Get(DecodeRequest[T]([]byte(exampleText(name)))) }

func exampleSend() SendRequest { return example[SendRequest]("message-send") }

func exampleRegistration() Registration { return exampleSend().Message.Metadata.Runtime.Registration }

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func refused(t *testing.T, err error, code Code, cause string) {
	t.Helper()
	if CodeOf(err) != code || !strings.Contains(AsError(err).Detail, cause) {
		t.Errorf("got %v, want %s with %q", err, code, cause)
	}
}

func roundTrip[T interface{ Validate() error }](t *testing.T, name string) {
	t.Helper()
	request, err := DecodeRequest[T](must.Get(os.ReadFile("testdata/" + name + ".json")))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	equal(t, request.Validate(), nil)
	equal(t, string(must.Get(Encode(request))), exampleText(name))
}

func TestExamplesDecodeValidateAndEncodeAsTheyCame(t *testing.T) {
	roundTrip[ConfigureRequest](t, "configure")
	roundTrip[ActivateRequest](t, "activate")
	roundTrip[SendRequest](t, "message-send")
	roundTrip[SuspendRequest](t, "suspend")
	roundTrip[ResumeRequest](t, "workspace-resume")
}

func TestBadJSONNamesItsCauseAndNoValue(t *testing.T) {
	const private = "hunter2"
	good := exampleText("message-send")
	edit := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	for _, c := range []struct{ body, cause string }{
		{" ", "empty"},
		{" null ", "null"},
		{`["hunter2"]`, "the body must be an object"},
		{good[:200], "ends early"},
		{good + " hunter2", "trailing data"},
		{good + "{}", "trailing data"},
		{edit(`"role":"user"`, `"role":hunter2`), `malformed JSON at byte`},
		{edit(`"role"`, `"extra":"hunter2","role"`), `unknown member "/message/extra"`},
		{edit(`"messageId"`, `"message_id"`), `unknown member "/message/message_id"`},
		{edit(`"platform"`, `"extra":"hunter2","platform"`), `unknown member "/message/metadata/runtime/registration/binding/image/extra"`},
		{edit(`"role"`, `"\u001b[2Jé":1,"role"`), `\x1b[2J\u00e9`},
		{edit(`"role"`, `"`+strings.Repeat("n", 9000)+`":1,"role"`), "unknown member"},
		{edit(`"role"`, `"role":"hunter2","role"`), `duplicate member "/message/role"`},
		{edit(`"role"`, `"ROLE":"hunter2","role"`), `duplicate member "/message/role"`},
		{edit(`"kind":"message"`, "\"kind\":\"message\",\"\u212Aind\":\"x\""), "duplicate member"},
		{edit("Is 1+1", "hunter2\xff"), `invalid UTF-8 in member "/message/parts/0/text"`},
		{edit("Is 1+1", `hunter2\ud800`), "lone surrogate"},
		{edit(`"user"`, strings.Repeat("[", 15)+strings.Repeat("]", 15)), "nested more than 16"},
		{edit(`"user"`, strings.Repeat("[", 14)+strings.Repeat("]", 14)), `"/message/role" must be a string`},
		{edit(`"enqueue"`, `"hunter2"`), "must be one of immediate, enqueue"},
		{edit(`"project",`, `1,`), "must be one of platform, project"},
		{edit("00000000-0000-4000-8000-000000000009", private), `"/message/messageId" must be a UUID`},
		{edit("2030-01-01T01:00:00+00:00", private), "must be a time"},
		{edit(`"revision":1`, `"revision":1.5`), "must be a whole number"},
		{edit(`"revision":1`, `"revision":"hunter2"`), "must be a whole number"},
		{edit(`"image"`, `"copilotHardCreditLimit":1e999999,"image"`), "must be a decimal"},
	} {
		_, err := DecodeRequest[SendRequest]([]byte(c.body))
		refused(t, err, CodeRequestInvalid, c.cause)
		if err != nil && (strings.Contains(err.Error(), private) || len(err.Error()) > 250) {
			t.Errorf("the error says too much: %v", err)
		}
	}
}

func TestOtherSpellingsReadAsTheSameRequest(t *testing.T) {
	body := "\uFEFF" + strings.NewReplacer(
		`"messageId"`, `"MessageID"`, `"enqueue"`, `1`, `"Observe"`, `"observe"`, `"project",`, `2,`,
		`"active"`, `"ACTIVE"`, `"revision":1`, `"revision":"1"`, "+00:00", "Z", `,"role"`, ",\r\n\"role\"",
	).Replace(exampleText("message-send"))
	equal(t, must.Get(DecodeRequest[SendRequest]([]byte(body))).RequestHash(), exampleSend().RequestHash())
}

func TestBracketsInTextAreNotNesting(t *testing.T) {
	request := exampleSend()
	request.Message.Parts[0].Text = `\"` + strings.Repeat("[{", 50) + `\`
	equal(t, must.Get(DecodeRequest[SendRequest](must.Get(Encode(request)))).Message.Text(), request.Message.Text())
}

func TestConfigurationKeepsItsBytes(t *testing.T) {
	const configuration = "{ \"a\" : \"\\u00e9\",\n\"n\":1.50 }"
	body := strings.Replace(exampleText("activate"), `"configuration":{}`, `"configuration": `+configuration+" ", 1)
	equal(t, string(must.Get(DecodeRequest[ActivateRequest]([]byte(body))).Configuration), configuration)
}

func TestUnknownMembersOfAReplyAreEchoedHashedAndCompared(t *testing.T) {
	plain := exampleRegistration()
	const added = `"newer":{"at":"2030-01-01T00:00:00+00:00","list":[1.50,"a+b",null,{}]}`
	body := bytes.Replace(must.Get(Encode(plain)), []byte(`1000}`), []byte(`1000},`+added), 1)
	newer := must.Get(DecodeReply[Registration](body))

	equal(t, string(must.Get(Encode(newer))), string(body))
	want := strings.Replace(string(encodeIn(pascalDialect, plain)), `1000}`,
		`1000},"Newer":{"At":"2030-01-01T00:00:00+00:00","List":[1.50,"a\u002Bb",null,{}]}`, 1)
	equal(t, newer.Hash(), HashText(want))
	equal(t, newer.Equal(plain), false)
	equal(t, Same(newer, plain), false)
	equal(t, newer.Equal(must.Get(DecodeReply[Registration](body))), true)

	_, err := DecodeReply[Registration]([]byte("null"))
	refused(t, err, CodeOwnerContractInvalid, "null")
}

func TestPayloadsOfOtherKindsAreSkipped(t *testing.T) {
	other := must.Get(Envelope{Payload: []byte(`{"kind":"note","content":"text"}`)}.ReadPayload())
	equal(t, other, Payload{Kind: "note"})
	turn := must.Get(Envelope{Payload: []byte(`{"kind":"turn","role":"user","content":{"key":"m/1"}}`)}.ReadPayload())
	equal(t, turn.Content.Key, "m/1")
}

func TestOwnerPaths(t *testing.T) {
	equal(t, PlacementPath(exampleRegistration().Binding),
		"/internal/projects/p1/runs/r1/environments/e1/coordination/sessions/s1/runtime-bootstrap/profiles/std/readiness")
	equal(t, MaterialReadPath("s1", idA, MaterialSDKCache), "/internal/sessions/s1/material/"+idA.String()+"/SdkCache")
	equal(t, MaterialWritePath("s1", MaterialConfiguration), "/internal/sessions/s1/runtime-configuration")
	equal(t, MaterialWritePath("a/b", MaterialTurnContent), "/internal/sessions/a%2Fb/material")
	equal(t, JournalPath("s1", "a&b"), "/internal/sessions/s1/events?limit=100&cursor=a%26b")
	equal(t, PreflightPath(idA), "/internal/runtime/sources/"+idA.String()+"/cost-preflight")
}

func BenchmarkDecodeRegistration(b *testing.B) {
	body := must.Get(Encode(exampleRegistration()))
	for b.Loop() {
		must.Get(DecodeReply[Registration](body))
	}
}

func BenchmarkRegistrationEqual(b *testing.B) {
	held, read := exampleRegistration(), exampleRegistration()
	for b.Loop() {
		held.Equal(read)
	}
}
