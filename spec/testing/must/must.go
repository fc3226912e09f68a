// Package must holds the checks that tests share. Only tests may import it.
package must

import "testing"

// OK fails the test at once if there is an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Do panics if there is an error. It is for set-up that has no reason to fail.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Get is [Do] for a call that returns a value too.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}
