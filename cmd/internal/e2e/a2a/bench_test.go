package a2a

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// BenchmarkChunkLatency times a chunk from the provider's write, through the gate, the runtime and
// the host, until a2a-go's client has decoded it. Chunks are 10 ms apart, as a fast model's are.
func BenchmarkChunkLatency(b *testing.B) {
	sent := make(chan time.Time, 1)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		for {
			time.Sleep(10 * time.Millisecond)
			select {
			case sent <- time.Now():
			case <-r.Context().Done():
				return
			}
			_, _ = io.WriteString(w, `data: {"id":"c","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":"x"}}]}`+"\n\n")
			_ = http.NewResponseController(w).Flush()
		}
	}))
	b.Cleanup(provider.Close)
	s := harness.Start(b, nil, func(o *stack.Options) { o.Model = terms.Model{URL: provider.URL, Name: scripted.Name, Key: "dummy"} })
	var v view
	var delays []time.Duration
	must.OK(b, v.readUntil(connect(b, s, rest).stream(message("go")), func() bool {
		for len(delays) < v.text.Len() {
			if delays = append(delays, time.Since(<-sent)); !b.Loop() {
				return true
			}
		}
		return false
	}))
	slices.Sort(delays)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
}

// BenchmarkFanOut times a turn whose answer comes in chunks of 50 bytes, until every subscriber has
// all of it. The sizes show how time and the host's peak memory grow.
func BenchmarkFanOut(b *testing.B) {
	const chunk = 50
	for _, size := range []struct{ chunks, subscribers int }{{20_000, 1}, {10_000, 100}, {20_000, 100}, {40_000, 100}} {
		b.Run(fmt.Sprintf("chunks=%d/subscribers=%d", size.chunks, size.subscribers), func(b *testing.B) {
			s := harness.Start(b, nil)
			c, answer := connect(b, s, rest), strings.Repeat("word ", size.chunks*chunk/5)
			for b.Loop() {
				fanOut(b, s, c, scripted.Reply{Text: answer, ChunkRunes: chunk}, size.subscribers)
			}
			status := must.Value(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Host().PID)))(b)
			peak := must.Value(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64))(b)
			b.ReportMetric(peak/1024, "host-peak-MiB")
		})
	}
}

func fanOut(b *testing.B, s *harness.Stack, c caller, reply scripted.Reply, subscribers int) {
	start, attached := make(chan struct{}), make(chan struct{}, subscribers)
	reply.Hold = start
	s.Scripted.SetScript(scripted.Always(reply))
	task := c.send(noWait(message("go")))
	var readers errgroup.Group
	for range subscribers {
		readers.Go(func() error {
			var v view
			err := v.readUntil(c.subscribe(task.ID, ""), func() bool {
				if v.events == 1 {
					attached <- struct{}{}
				}
				return false
			})
			if v.events == 0 {
				attached <- struct{}{}
			}
			if err == nil && (!v.whole || v.text.String() != reply.Text) {
				return fmt.Errorf("a subscriber has %d of %d bytes, and the task is %s", v.text.Len(), len(reply.Text), v.state)
			}
			return err
		})
	}
	for range subscribers {
		<-attached
	}
	close(start)
	must.OK(b, readers.Wait())
}
