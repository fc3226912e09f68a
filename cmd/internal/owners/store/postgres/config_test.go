package postgres

import (
	"errors"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestAMalformedAddressIsNotQuoted(t *testing.T) {
	for _, address := range []string{
		"postgres://fleet:12/secret@db.invalid/fleet", "postgres://fleet:sec%ret@db.invalid/fleet", "postgres://fleet:secret@db.invalid:port/fleet",
		"mysql://fleet:secret@db.invalid/fleet", "host=db.invalid password='secret", "postgres://fleet:secret@db.invalid/fleet?sslmode=perhaps",
	} {
		_, err := configure(address, defaultPatience)
		must.Equal(t, "whether it refuses "+address, errors.Is(err, errAddress), true)
	}
}
