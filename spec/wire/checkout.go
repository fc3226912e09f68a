package wire

import "time"

// The routes by which code comes into a host's workspace and goes out again. They are additions to upstream's protocol.
const (
	// PathSeed is POST of a tar archive in gzip → Seed. It takes [QuerySubfolder].
	PathSeed = "/runtime/v1/workspace/seed"
	// PathPatch is GET → a patch, with [HeaderRemarks]. Without [QueryTurn] it has all the work since the seed.
	PathPatch = "/runtime/v1/workspace/patch"
	// PathChanges is GET → []ChangedFile, of [QueryTurn].
	PathChanges = "/runtime/v1/workspace/changes"
	// PathCheckpoints is GET → []ChangeSet, oldest first.
	PathCheckpoints = "/runtime/v1/workspace/checkpoints"

	// QuerySubfolder leads to the seed from the top of the sender's repository, where the paths of a patch must start.
	QuerySubfolder = "subfolder"
	// QueryTurn is a message ID, or its start.
	QueryTurn = "turn"
	// HeaderRemarks is what a person should know about a patch, escaped as in a query.
	HeaderRemarks = "Agenthost-Remarks"

	MediaTypeSeed  = "application/gzip"
	MediaTypePatch = "text/x-diff"
)

// The limits of a seed, once it is unpacked.
const (
	MaxSeedEntries         = 500_000
	MaxSeedFileBytes int64 = 256 << 20
	MaxSeedBytes     int64 = 2 << 30
)

// The limits of a seed, and of a patch, on their way.
const (
	// MaxSeedArchiveBytes leaves room for the headers of a seed that does not compress.
	MaxSeedArchiveBytes = 2 * MaxSeedBytes
	MaxTransferTime     = time.Hour
)

// Seed counts the files and links that a workspace was given, and the bytes in them.
type Seed struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// ChangeSet is the checkpoint of a turn that changed files, or of an undo.
type ChangeSet struct {
	ID UUID `json:"id"`
	// Undoes is left out for a turn.
	Undoes UUID `json:"undoes,omitzero"`
	At     Time `json:"at"`
	// Changed counts the files.
	Changed int `json:"changed"`
	// Unfinished marks an undo that was cut short.
	Unfinished bool `json:"unfinished,omitzero"`
}

// ChangedFile is a file of the workspace, and what a turn did to it.
type ChangedFile struct {
	Path string `json:"path"`
	// Status is created, modified or deleted.
	Status string `json:"status"`
}
