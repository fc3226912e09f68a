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

// BenchmarkLongConversation shows how the reading of the past grows with its length. The CPU is the owners' and the host's.
func BenchmarkLongConversation(b *testing.B) {
	for _, turns := range []int{100, 1_000, 10_000} {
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
