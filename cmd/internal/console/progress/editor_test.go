package progress

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// A terminal that does not bracket a paste sends it as typed keys.
func TestALongTypedLineLosesNothing(t *testing.T) {
	want := strings.Repeat("é", fullLine) + "😀 and the end"
	got, err := newEditor(bufio.NewReader(strings.NewReader(want+"\r")), io.Discard).read(80, 24)
	if err != nil || got != want {
		t.Errorf("got %d of %d bytes, and %v", len(got), len(want), err)
	}
}

func TestKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"one\\\rtwo\x1b\r\x1b\rfour\r":            "one\ntwo\n\nfour",
		"gone\\\ralso gone\x03kept\r":             "kept",
		"a \x1b[200~b\r\nc\x1b[201~\x01\x1b[C!\r": "a! b\nc",
		"\x1bEsc loses no key\r":                  "Esc loses no key",
		"\x1b[A\x1bOA again\r":                    "older\n␛[2J again",
		"/d\t\r":                                  "/diff",
		"/u\ts\t\r":                               "/usage",
	} {
		e := newEditor(bufio.NewReader(strings.NewReader(keys)), io.Discard)
		e.terminal.History, e.commands = recall{&History{messages: []string{"newest", "older\n\x1b[2J"}}}, []string{"/diff", "/undo", "/usage"}
		must.Equal(t, strconv.Quote(keys), must.Value(e.read(80, 24))(t), want)
	}
}
