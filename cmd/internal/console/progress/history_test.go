package progress

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestHistoryIsSharedPrivateAndBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	one, other := must.Value(OpenHistory(path))(t), must.Value(OpenHistory(path))(t)
	must.OK(t, one.Add("a"))
	must.OK(t, other.Add("b\nc"))
	must.OK(t, one.Add("a"))
	must.Equal(t, "the messages", must.Value(OpenHistory(path))(t).messages, []string{"a", "b\nc"})
	must.Equal(t, "the mode", must.Value(os.Stat(path))(t).Mode(), 0o600)

	for i := range 5 {
		must.OK(t, one.Add(strings.Repeat(strconv.Itoa(i), maxHistoryBytes/4)))
	}
	must.Equal(t, "large messages kept", len(must.Value(OpenHistory(path))(t).messages), 4)
	var unsaved History
	for i := range maxHistoryMessages + 1 {
		must.OK(t, unsaved.Add(strconv.Itoa(i)))
	}
	must.Equal(t, "the oldest message", unsaved.messages[len(unsaved.messages)-1], "1")
}

func TestHistoryLeavesAFileThatItCannotRead(t *testing.T) {
	const newer = `{"version":2}`
	path := filepath.Join(t.TempDir(), "history")
	must.OK(t, os.WriteFile(path, []byte(newer), 0o600))
	history, err := OpenHistory(path)
	must.Contain(t, err.Error(), path, "its version is 2")
	must.OK(t, history.Add("a"))
	must.Equal(t, "the file", string(must.Value(os.ReadFile(path))(t)), newer)
}
