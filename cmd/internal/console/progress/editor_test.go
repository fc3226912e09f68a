package progress

import (
	"bufio"
	"io"
	"strings"
	"testing"
)

// A terminal that does not bracket a paste sends it as typed keys.
func TestALongTypedLineLosesNothing(t *testing.T) {
	want := strings.Repeat("é", fullLine) + "😀 and the end"
	got, err := newEditor(bufio.NewReader(strings.NewReader(want+"\r")), io.Discard).read(80, 24)
	if err != nil || got != want {
		t.Errorf("got %d of %d bytes, and %v", len(got), len(want), err)
	}
}
