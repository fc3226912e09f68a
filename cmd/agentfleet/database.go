package main

import (
	"os"
	"strings"
	"unsafe"

	"github.com/agenthost/agenthost/spec/wire"
)

type databaseFlags struct {
	Database string `env:"AGENTFLEET_DATABASE" placeholder:"URL" help:"Use PostgreSQL, not SQLite in --dir. Give postgres://USER:PASSWORD@HOST/NAME, preferably in the variable."`
}

// database returns the address, once. It may have a password, so it is blotted out of the command line, which ps shows to anyone.
func (f databaseFlags) database() wire.Secret {
	address := strings.Clone(f.Database)
	for _, arg := range os.Args {
		if at := strings.Index(arg, address); at >= 0 {
			// An argument's bytes are the kernel's own copy.
			copy(unsafe.Slice(unsafe.StringData(arg), len(arg))[at:], strings.Repeat("*", len(address)))
		}
	}
	return wire.Secret(address)
}
