package cores_test

import (
	"runtime"
	"testing"

	"github.com/agenthost/agenthost/effects/cores"
)

func TestCoresStayBorrowedUntilTheLastRelease(t *testing.T) {
	expect := func(when string, want int) {
		t.Helper()
		if got := runtime.GOMAXPROCS(0); got != want {
			t.Errorf("%s, GOMAXPROCS is %d, want %d", when, got, want)
		}
	}
	cores.Conserve()
	expect("at rest", 1)
	count, first := cores.Borrow()
	_, second := cores.Borrow()
	first()
	expect("with one borrower left", count+1)
	second()
	expect("after the last release", 1)
}
