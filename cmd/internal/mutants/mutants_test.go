package main

import "testing"

// The mutants run outside the tests, so this keeps them from rotting unseen.
func TestEveryMutantStillApplies(t *testing.T) {
	for _, m := range mutants {
		if _, err := m.apply("../../.."); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
}
