package model

import (
	"bytes"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func newTestReply() *reply {
	return &reply{advanced: func() {}, calls: newCallNames(nil, new(sync.Map))}
}

// FuzzReaders gives each line to every reader, as an event and as a whole response.
func FuzzReaders(f *testing.F) {
	f.Add(`{"choices":[null,{"delta":{"tool_calls":[null,{"function":null}],"reasoning_details":[null,{}]},"message":{"content":[null]}}]}` + "\n[DONE]")
	f.Add(`{"type":"response.output_item.done","item":null}` + "\n" + `{"type":"response.incomplete","response":null,"output":[null,{"type":"function_call"}]}`)
	f.Add(`{"type":"content_block_start"}` + "\n" + `{"type":"message_delta","delta":{"stop_reason":"x"},"content":[null,{"type":"tool_use"}]}`)
	f.Add(`{"type":"response.\ndata: x"}`)
	f.Fuzz(func(t *testing.T, events string) {
		for _, d := range dialects {
			r := newTestReply()
			stream := d.newReader(r)
			for data := range strings.FieldsFuncSeq(events, func(r rune) bool { return r == '\n' || r == '\r' }) {
				_ = d.read([]byte(data), stream, r)
				d.newReader(newTestReply()).whole(objectIn([]byte(data)))
			}
			stream.finish()
			for line := range bytes.Lines(r.out.Bytes()) {
				if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok && string(data) != "[DONE]\n" && !jsontext.Value(data).IsValid(lenient) {
					t.Errorf("%s emitted %q", d.route, line)
				}
			}
		}
	})
}

func BenchmarkTextChunk(b *testing.B) {
	chunk := []byte(`{"id":"chatcmpl-0123456789","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":{"content":" word"},"finish_reason":null}]}`)
	r := newTestReply()
	stream := completions.newReader(r)
	b.ReportAllocs()
	for b.Loop() {
		if err := completions.read(chunk, stream, r); err != nil {
			b.Fatal(err)
		}
		r.out.Reset()
	}
}

func TestOnlyAKnownGoodReasonEndsAnAnswer(t *testing.T) {
	for want, reasons := range map[string]string{
		"complete":  ",stop,STOP,end_turn,stop_sequence,eos,eos_token,tool_calls,tool_use,COMPLETE,completed",
		"truncated": "length,MAX_TOKENS,model_length,max_output_tokens,model_context_window_exceeded,pause_turn",
		"filtered":  "content_filter,content_filter: PROHIBITED_CONTENT,IMAGE_RECITATION,guardrail_intervened",
		"transient": "function_call_filter: MALFORMED_FUNCTION_CALL,MALFORMED_RESPONSE,abort",
		"lasting":   "error,OTHER,LANGUAGE,repetition,in_progress",
	} {
		for reason := range strings.SplitSeq(reasons, ",") {
			r := newTestReply()
			r.stop(reason)
			r.stop("stop") // as a gateway adds it
			got := map[ending]string{complete: "complete", truncated: "truncated"}[r.ending]
			if r.fault != nil {
				got = map[faultKind]string{filtered: "filtered", transient: "transient", lasting: "lasting"}[r.fault.kind]
			}
			if got != want {
				t.Errorf("%q: got %s, want %s", reason, got, want)
			}
		}
	}
}

func TestAPieceOfReasoningCostsNoMoreForComingLate(t *testing.T) {
	delta := objectIn([]byte(`{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"a word "}]}`))
	allocated := func(pieces int) uint64 {
		var before, after runtime.MemStats
		var r reasoning
		runtime.ReadMemStats(&before)
		for range pieces {
			r.add(delta)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if few, many := allocated(1000), allocated(4000); many > 6*few {
		t.Errorf("four times the pieces took %d bytes in place of %d", many, few)
	}
}
