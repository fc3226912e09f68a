package a2a

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/effects/tasks"
)

func TestWhatAReaderIsSent(t *testing.T) {
	long := strings.Repeat("a", maxChunkBytes-1)
	for name, test := range map[string]struct {
		at     tasks.Position
		answer string
		want   []string
	}{
		"the rest":              {tasks.Position{Sequence: 8, Revision: 1, Length: 2}, "hello", []string{"append llo", "status"}},
		"only the end":          {tasks.Position{Sequence: 8, Revision: 1, Length: 5}, "hello", []string{"append ", "status"}},
		"all but the outcome":   {tasks.Position{Sequence: 8, Revision: 2}, "hello", []string{"status"}},
		"another revision":      {tasks.Position{Sequence: 8, Length: 2}, "hello", []string{"withdraw hello", "status"}},
		"a gap":                 {tasks.Position{Sequence: 3, Revision: 1, Length: 2}, "hello", []string{"missed", "replace hello", "status"}},
		"a made-up length":      {tasks.Position{Sequence: 8, Revision: 1, Length: 99}, "hello", []string{"withdraw hello", "status"}},
		"half of a character":   {tasks.Position{Sequence: 8, Revision: 1, Length: 2}, "héllo", []string{"withdraw héllo", "status"}},
		"a long text, in parts": {tasks.Position{Sequence: 8}, long + "é", []string{"replace " + long, "append é", "status"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			r := reader{at: test.at, emit: func(event protocol.Event, note Note) bool {
				got = append(got, describe(event, note))
				return true
			}}
			r.pass(tasks.Event{Sequence: 9, Task: &tasks.Task{State: tasks.Completed}, Draft: tasks.Draft{Revision: 1, Text: test.answer}})
			if !slices.Equal(got, test.want) {
				t.Errorf("got %.40q, want %.40q", got, test.want)
			}
		})
	}
}

func describe(event protocol.Event, note Note) string {
	chunk, isText := event.(*protocol.TaskArtifactUpdateEvent)
	verb := "replace"
	switch {
	case note.Missed:
		return "missed"
	case !isText:
		return "status"
	case note.Withdrawn:
		verb = "withdraw"
	case chunk.Append:
		verb = "append"
	}
	return fmt.Sprint(verb, " ", chunk.Artifact.Parts[0].Text())
}
