package a2a

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestALongConversationIsReadFromItsEndWithTheSameResults(t *testing.T) {
	t.Parallel()
	const filled, own = 60, 3
	s, first := harness.Start(t, obey), message("say first")
	connect(t, s, rest).send(first)
	s.Fill(filled, 10)
	s.Ask("say last")

	var oldPrompts atomic.Int64
	var upstream atomic.Bool
	s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		if upstream.Load() {
			if call.Header.Del(wire.HeaderLastTurn); call.Pattern == wire.PatternPrompts {
				return ownerstest.Refuse(http.StatusNotFound, wire.CodeRouteNotFound)
			}
		}
		if call.Pattern == wire.PatternJournal || call.Pattern == wire.PatternPrompts {
			oldPrompts.Add(int64(strings.Count(string(call.Reply), `"role":"user"`) + strings.Count(string(call.Reply), `"messageId"`)))
		}
		return nil
	})
	restart := func() caller {
		must.OK(t, s.Replace(t.Context()))
		must.Equal(t, "the recovery", s.Host().RecoveryMode(), wire.RecoveryNativeCache)
		c, requests := connect(t, s, rest), s.Scripted.Count()
		must.Equal(t, "the answer to a retry", answerOf(t, c.send(first)), "first")
		must.Equal(t, "model requests", s.Scripted.Count(), requests)
		return c
	}
	c := restart()
	must.Equal(t, "the prompts that a start and a retry read", oldPrompts.Swap(0), 1)
	must.Equal(t, "the total", must.Value(c.ListTasks(c.ctx, &protocol.ListTasksRequest{PageSize: 5}))(t).TotalSize, filled+2)
	must.Equal(t, "the prompts that a page of 5 reads", oldPrompts.Load(), 6)

	for i := range own { // The host remembers more of them than a page has.
		c.send(message(fmt.Sprint("say ", i)))
	}
	must.Equal(t, "the total", must.Value(c.ListTasks(c.ctx, &protocol.ListTasksRequest{PageSize: 1}))(t).TotalSize, filled+2+own)
	all := protocol.ListTasksRequest{PageSize: 9, IncludeArtifacts: true}
	listing := c.list(all)
	must.Contain(t, listing, "[2 1 0 last ", " first]")
	upstream.Store(true)
	must.Equal(t, "the listing without the additions", restart().list(all), listing)
}

// BenchmarkLongConversation shows how the reading of the past grows with its length. The CPU is the owners' and the host's.
func BenchmarkLongConversation(b *testing.B) {
	for _, turns := range []int{50, 5_000} {
		b.Run(fmt.Sprint("turns=", turns), func(b *testing.B) {
			s, first := harness.Start(b, obey), message("say first")
			oldest := connect(b, s, rest).send(first).ID
			s.Fill(turns-2, 1000)
			s.Ask("say last")

			var calls, bytes atomic.Int64
			var cacheLost atomic.Bool
			s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
				if cacheLost.Load() && strings.HasSuffix(call.Path, "Cache") {
					return ownerstest.Refuse(http.StatusNotFound, wire.CodeRouteNotFound)
				}
				if call.Stage == ownerstest.After {
					calls.Add(1)
					bytes.Add(int64(len(call.Reply)))
				}
				return nil
			})
			measure := func(name string, work func(*testing.B, caller)) {
				b.Run(name, func(b *testing.B) {
					c, own, hosts := connect(b, s, rest), ownCPU(b), time.Duration(0)
					calls.Store(0)
					bytes.Store(0)
					for b.Loop() {
						host, before := s.Host().PID, hostCPU(b, s)
						work(b, c)
						if hosts += hostCPU(b, s); s.Host().PID == host {
							hosts -= before
						}
					}
					b.ReportMetric(float64(calls.Load())/float64(b.N), "calls/op")
					b.ReportMetric(float64(bytes.Load())/1e3/float64(b.N), "read-kB/op")
					b.ReportMetric((ownCPU(b)-own+hosts).Seconds()*1e3/float64(b.N), "cpu-ms/op")
				})
			}
			start := func(mode wire.RecoveryMode) func(*testing.B, caller) {
				return func(b *testing.B, _ caller) {
					cacheLost.Store(mode == wire.RecoveryJournalRebuild)
					must.OK(b, s.Replace(b.Context()))
					must.Equal(b, "the recovery", s.Host().RecoveryMode(), mode)
				}
			}
			measure("start", start(wire.RecoveryNativeCache))
			measure("list", func(b *testing.B, c caller) {
				must.Equal(b, "the tasks", must.Value(c.ListTasks(c.ctx, &protocol.ListTasksRequest{}))(b).TotalSize, turns)
			})
			measure("get", func(b *testing.B, c caller) {
				must.Equal(b, "the state", c.get(oldest).Status.State, protocol.TaskStateCompleted)
			})
			measure("retry", func(b *testing.B, c caller) {
				must.Equal(b, "the state", c.send(first).Status.State, protocol.TaskStateCompleted)
			})
			measure("rebuild", start(wire.RecoveryJournalRebuild))
		})
	}
}

func ownCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must.OK(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func hostCPU(b *testing.B, s *harness.Stack) (total time.Duration) {
	const userTime, tick = 13, 10 * time.Millisecond
	stat := strings.Fields(string(must.Value(os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.Host().PID)))(b)))
	for _, ticks := range stat[userTime : userTime+2] {
		total += tick * time.Duration(must.Value(strconv.Atoi(ticks))(b))
	}
	return total
}
