package model

import (
	"bytes"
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
