// Package remedy says what each error code means and what to do about it.
package remedy

import (
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

// Entry explains the codes that share a cause.
type Entry struct {
	Codes []wire.Code
	// Cause and Action are plain sentences, with commands and settings in backquotes.
	Cause, Action string
}

// section is a run of entries under a heading.
type section struct {
	Title   string
	Entries []Entry
}

// For returns the entry for a code. A host of another release may give one that is not in the table.
func For(code wire.Code) Entry {
	for _, section := range table {
		for _, entry := range section.Entries {
			if slices.Contains(entry.Codes, code) {
				return entry
			}
		}
	}
	return row("This release does not know the code.", "Look it up in the documentation of the host that gave it.", code)
}

func row(cause, action string, codes ...wire.Code) Entry {
	return Entry{Codes: codes, Cause: cause, Action: action}
}
