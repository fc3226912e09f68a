package tasks

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// firstPage returns a page and the task after it, from a reader that gives only the last turns, or all of them at once.
func firstPage(t *testing.T, q Query, turns []Task, atOnce bool) (_ []Task, total, read int) {
	tasks, total, err := q.Candidates(func(last int) (_ []Task, earlier wire.EarlierPrompts, _ error) {
		if !atOnce {
			earlier.Count = max(len(turns)-last, 0)
		}
		for _, left := range turns[:earlier.Count] {
			if at := wire.NewTime(left.UpdatedAt); at.After(earlier.Latest) {
				earlier.Latest = at
			}
		}
		read += len(turns) - earlier.Count
		return slices.Clone(turns[earlier.Count:]), earlier, nil
	})
	must.OK(t, err)
	slices.SortFunc(tasks, func(a, b Task) int { return a.Key().Compare(b.Key()) })
	return tasks[:min(len(tasks), q.Size+1)], total, read
}

func TestTheLastTurnsGiveThePageThatAllWouldThoughTheClockStandsOrGoesBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		turns, clock := make([]Task, 1+random.IntN(60)), time.Unix(1000, 0)
		for i := range turns {
			clock = clock.Add(time.Duration(random.IntN(6)-2) * time.Second)
			turns[i] = Task{ID: wire.UUID{byte(random.Int()), byte(i)}, UpdatedAt: clock, State: []State{Completed, Failed}[random.IntN(2)]}
		}
		some := turns[random.IntN(len(turns))]
		for _, q := range []Query{{}, {After: new(some.Key())}, {Since: some.UpdatedAt}, {State: Failed}} {
			q.Size = 1 + random.IntN(4)
			got, total, _ := firstPage(t, q, turns, false)
			want, all, _ := firstPage(t, q, turns, true)
			must.Equal(t, "the page", got, want)
			must.Equal(t, "the total", total, all)
		}
	}
}

func TestAPageReadsNoMoreOfALongConversation(t *testing.T) {
	turns := make([]Task, 5000)
	for i := range turns {
		turns[i].UpdatedAt = time.Unix(int64(i), 0)
	}
	for _, q := range []Query{{Size: 10}, {Size: 10, Since: turns[4995].UpdatedAt}} {
		_, _, read := firstPage(t, q, turns, false)
		must.Equal(t, "the turns that were read", read, 11)
	}
}
