package must

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

// Patience bounds a wait for something that is expected at once. It only turns a hang into a failure.
const Patience = time.Minute

// Value is [OK] for a call that returns a value too: must.Value(os.ReadFile(name))(t).
func Value[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		OK(t, err)
		return value
	}
}

// Equal fails the test at once unless the two are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %.3000s\nwant %.3000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Contain fails the test at once unless text has every part.
func Contain(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

// Receive waits for an event.
func Receive[T any](t testing.TB, what string, event <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-event:
	case <-time.After(Patience):
		t.Fatalf("waited %s for %s", Patience, what)
	}
	return value
}

// Eventually polls for what has no event to wait on.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	See(t, what, func() (string, bool) { return "", holds() })
}

// See is [Eventually] for a text, which it returns, or shows if the wait was in vain.
func See(t testing.TB, what string, look func() (seen string, enough bool)) string {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		seen, enough := look()
		if enough {
			return seen
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s\n%s", Patience, what, seen)
		}
	}
}
