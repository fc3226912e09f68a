package wire

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func exampleTurn() *RecordedTurn {
	return example[ResumeRequest]("workspace-resume").SourceRelease.HostReceipt.NativeTurn
}

func TestPublishedVectors(t *testing.T) {
	send, registration := exampleSend(), exampleRegistration()
	contextID := registration.Binding.ContextID()
	equal(t, contextID, "agentweaver-session-8e124abcb6459bfdf31e29d072300631417343539155ecdffe1a5517bf4dc4ff")
	equal(t, HashBytes(example[ActivateRequest]("activate").Configuration), "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a")
	equal(t, registration.Hash(), "caa5a3bfafad9232082a04f06158a7ae55c09a2f2ceaf495bdf2694376780605")
	equal(t, send.Fingerprint(), "4505a6a52caa053d68ed0762759b7b974a9916bdee3c88fbe5b25229053b180e")
	equal(t, send.RequestHash(), "7192a36eb5488d057e14616df468fd4de6a1c90b026e017b93ae75cbc4ed33d4")
	equal(t, exampleTurn().Observation.Hash(), "b103fe81680c38508e5769024877af20755eb0d13feddf421a16fbd3ce133ac5")
	equal(t, UsageEventID(idA, contextID, idB).String(), "8f0c390f-9dd1-4d00-4bde-ff160b0c9bc8")
	equal(t, ResumeOperationIDs(idA, idB).Consume.String(), "8c8ef4e3-2357-a62d-3039-e49e0031624e")

	pin, _ := ModelBindings{"coding": {ModelID: "model-a", SourceMode: SourceHosted}}.Pin("coding", "v1", EffortHigh)
	equal(t, pin.ConfigurationHash, "38f8c0a4a003ba4afa22333f0dd0140067b63f901426a60f8f40e9fd42880449")
	equal(t, pin.Equal(exampleTurn().Observation.Source.ResolvedModelBindingPin), true)
}

// No vectors are published for the hashes below, so the tests spell out the bytes that the rules give.

func TestRetryIdentity(t *testing.T) {
	first, retry := exampleSend(), exampleSend()
	retry.Message.Metadata.Runtime.SourceGrantRevision++
	retry.Message.Metadata.ContinueAfterCallerDisconnect = true
	equal(t, retry.RetryIdentity(), first.RetryIdentity())
	retry.Message.Metadata.ReadOnlyToolsOnly = true
	equal(t, retry.Fingerprint(), first.Fingerprint())
	equal(t, retry.RetryIdentity() == first.RetryIdentity(), false)
}

func TestSourceAndUsageHashesCoverTheWireForm(t *testing.T) {
	r, source := exampleRegistration(), exampleTurn().Observation.Source
	equal(t, SourceHash(r, source), HashText(fmt.Sprintf(`{"registration":%s,"source":%s}`, must.Get(Encode(r)), must.Get(Encode(source)))))

	usage := Usage{
		EventID: idA, SDKEventID: idB, OccurredAt: r.ExpiresAt, ModelID: "model-a",
		InputTokens: new(int64(7)), CacheReadTokens: new(int64(2)), TotalNanoAIU: new(NewDecimal(15, 0)),
	}
	submission := fmt.Sprintf(`{"eventId":"%s","occurredAt":"2030-01-01T01:00:00+00:00",`+
		`"attribution":{"tenantId":"t1","projectId":"p1","runId":"r1","sessionId":"s1","agentId":"dev","turnId":"turn1"},`+
		`"modelBinding":{"modelReference":"coding","modelId":"model-a","meterSource":"copilot.nano_aiu","selectionRevision":"c1"},`+
		`"measurement":{"inputTokens":7,"outputTokens":null,"cachedTokens":2,"reasoningTokens":null,"requestCount":null,`+
		`"providerUnits":15,"providerUnit":"nano_aiu","durationMilliseconds":null},"sdkSource":%s,"sdkEventId":"%s"}`,
		idA, must.Get(Encode(source)), idB)
	equal(t, UsageHash(r, usage.Submission(r.Binding, source)),
		HashText(fmt.Sprintf(`{"registration":%s,"usage":%s}`, must.Get(Encode(r)), submission)))
}

func TestSeals(t *testing.T) {
	guard := Guard{Stage: GuardHostPreQueue, Code: GuardHardLimitZero}
	text := string(encodeIn(pascalDialect, guard))
	equal(t, strings.HasPrefix(text, `{"ContractVersion":0,"Stage":"HostPreQueue","Code":"HardLimitZero","Registration":{`), true)
	guard.CanonicalPayloadHash = guard.Seal()
	equal(t, guard.Seal(), HashText(text))

	denial := CreditDenial{DispatchID: idA, Stage: DenialNativeTurnBegin, Code: DenialHardLimitReached, DispatchStateBefore: DispatchPrepared}
	equal(t, strings.Contains(string(encodeIn(pascalDialect, denial)), `"Stage":1,"Code":0,`), true)
	equal(t, denial.ComputeDispatchHash(), HashText(`{"dispatchId":"`+idA.String()+
		`","registrationHash":"","sourceHash":"","checkpointHash":"","state":"prepared","revision":0}`))

	noSend := NoSend{RuntimeInstanceID: idA, DispatchID: idB, QuietRange: QuietRange{RangeComplete: true, CanonicalPayloadHash: "x"}}
	equal(t, noSend.Seal(), HashText(fmt.Sprintf(`{"ContractVersion":0,"RuntimeInstanceId":"%s","RegistrationRevision":0,"DispatchId":"%s",`+
		`"DenialReceiptHash":"","RegistrationHash":"","SourceHash":"","NativeSessionHash":"","BeforeCursorHash":"","AfterCursorHash":"",`+
		`"ObservedEventCount":0,"RangeComplete":true,"VerifiedAt":"0001-01-01T00:00:00+00:00","CanonicalPayloadHash":""}`, idA, idB)))
}

func TestWatermarksAreSortedByUTF16(t *testing.T) {
	marks := map[string]int64{"\uFF5E": 3, "😀": 2, "a": 1}
	equal(t, string(encodeIn(observationDialect, marks)), `{"a":1,"\uD83D\uDE00":2,"\uFF5E":3}`)
}

func TestModelBindingsHashWithProviderAndCapacity(t *testing.T) {
	bindings := ModelBindings{
		"b": {ModelID: "m", SourceMode: SourceHosted, Enabled: new(false), PromptCapacityTokens: 2048},
		"a": {ModelID: "n", SourceMode: SourceBYOK, SupportedReasoningEfforts: []ReasoningEffort{EffortLow, EffortHigh}, Provider: &Provider{
			Type: ProviderAzure, BaseURL: "https://x.test/", Headers: map[string]string{"Z": "1", "A": "2"},
		}},
	}
	equal(t, bindings.Hash(), HashText(`{"Models":[{"Reference":"a","ModelId":"n","SourceMode":1,"Enabled":true,"Provider":`+
		`{"Type":"azure","BaseUrl":"https://x.test/","WireApi":"responses","AzureApiVersion":null,`+
		`"Headers":[{"Key":"A","Value":"2"},{"Key":"Z","Value":"1"}]}},`+
		`{"Reference":"b","ModelId":"m","SourceMode":0,"Enabled":false,"Provider":null}],`+
		`"PromptCapacities":[{"Reference":"b","PromptCapacityTokens":2048}],`+
		`"SupportedReasoningEfforts":[{"Reference":"a","SupportedReasoningEfforts":["high","low"]}]}`))
}

func frames(parts ...string) Hash {
	var framed []byte
	for _, part := range parts {
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(part))), part...)
	}
	return HashBytes(framed)
}

func TestJournalHashes(t *testing.T) {
	event := Envelope{EventID: idA, Position: 1, Payload: []byte(`{ "kind": "note" }`)}
	text, read := string(must.Get(Encode(event))), MaterialRead{Bytes: []byte("hi")}
	equal(t, ResumeJournalHash([]Envelope{event, event}), HashText("["+text+","+text+"]"))

	hasher := NewJournalHasher()
	hasher.Add(event, nil)
	hasher.Add(event, &read)
	equal(t, hasher.Sum(), frames(
		`{"event":`+text+`,"turnMaterial":null,"turnContentSha256":null}`,
		fmt.Sprintf(`{"event":%s,"turnMaterial":%s,"turnContentSha256":"%s"}`, text, must.Get(Encode(read.Material)), HashText("hi"))))
}

func TestDerivedIDs(t *testing.T) {
	r := exampleRegistration()
	want := digestUUID("agentweaver:native-tool:v1\n00000000000040008000000000000001\n1\n1\n" + r.Binding.ContextID() +
		"\nturn1\n11111111222233334444555555555555\ncall\npermission:shell")
	want[15] |= 1
	equal(t, ToolActionID(r, idA, "call", ToolPermissionShell), want)

	equal(t, MessageUUID(idB.String()), idB)
	seen := map[UUID]bool{{}: true, idB: true}
	for _, id := range []UUID{
		AnswerEventID("c", idB, 0), AnswerEventID("c", idB, 1), AnswerEventID("d", idB, 0), AnswerEventID(idA.String(), idB, 0),
		CacheEventID(idA, idB, 0), CacheEventID(idA, idB, 1), ModelTurnActionID(idA, idB, ""),
		MessageUUID("m1"), MessageUUID(strings.ToUpper(idB.String())), MessageUUID(UUID{}.String()),
	} {
		equal(t, seen[id], false)
		seen[id] = true
	}
}

func TestSplitAnswerKeepsCharactersWhole(t *testing.T) {
	equal(t, len(SplitAnswer("")), 0)
	equal(t, len(SplitAnswer(strings.Repeat("a", MaxMaterialBytes))), 1)
	answer := "a" + strings.Repeat("😀", MaxMaterialBytes/2)
	parts := SplitAnswer(answer)
	equal(t, len(parts), 3)
	equal(t, strings.Join(parts, "") == answer, true)
	for _, part := range parts {
		equal(t, utf8.ValidString(part) && len(part) <= MaxMaterialBytes, true)
	}
}

func TestEscaping(t *testing.T) {
	equal(t, string(encodeIn(wireDialect, "\b\t\n\f\r\\/\x00\x7f\"&'+<>`é😀 ~")),
		`"\b\t\n\f\r\\/\u0000\u007F\u0022\u0026\u0027\u002B\u003C\u003E\u0060\u00E9\uD83D\uDE00 ~"`)
}

// FuzzDialect checks that any text comes out as .NET's alphabet, reads back as
// itself, and hashes alike whether it is alone or in an unknown member.
func FuzzDialect(f *testing.F) {
	f.Add("Is 1+1 \"two\"?\né")
	f.Add("\x00\u2028😀\uFFFD\\u0041")
	f.Add(strings.Repeat("a", 2048) + strings.Repeat("é", 2048))
	alphabet := regexp.MustCompile(`^"([ !#-%(-*,-;=?-\[\]-_a-~]|\\[btnfr\\]|\\u[0-9A-F]{4})*"$`)
	f.Fuzz(func(t *testing.T, text string) {
		encoded := encodeIn(pascalDialect, text)
		var back string
		if err := json.Unmarshal(encoded, &back); err != nil || !alphabet.Match(encoded) || back != string([]rune(text)) {
			t.Fatalf("%q became %s: %v", text, encoded, err)
		}
		equal(t, hashIn(pascalDialect, text), HashBytes(encoded))
		if new(Time).UnmarshalText([]byte(text)) != nil {
			unknown := Extra{Unknown: must.Get(Encode(map[string]string{"x": back}))}
			equal(t, string(encodeIn(pascalDialect, unknown)), `{"X":`+string(encoded)+`}`)
		}
	})
}

func BenchmarkFingerprint(b *testing.B) {
	const line = "if a < b { return \"é\" } // a comment of the usual length\n"
	for _, size := range []int{len(line), MaxPromptBytes} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			request := exampleSend()
			request.Message.Parts[0].Text = strings.Repeat(line, size/len(line))
			for b.Loop() {
				request.Fingerprint()
			}
		})
	}
}
