package wire

import "github.com/go-json-experiment/json/jsontext"

// PathReads is an optional addition, for owners that are one program: Reads → ReadReplies.
// It answers all the reads of an authority check in one call, each as its own route would.
const PathReads = internalRuntime + "reads"

// MaxReads is more than a check has.
const MaxReads = 8

// Reads are made with the bearer and the tenant of the call that carries them.
type Reads struct {
	Reads []Read `json:"reads"`
}

// Read is a GET, or a POST if it has a body.
type Read struct {
	Path string `json:"path"`
	// Tag stands for If-None-Match.
	Tag  string         `json:"tag,omitzero"`
	Body jsontext.Value `json:"body,omitzero"`
}

// ReadReplies has a reply to each read, in their order.
type ReadReplies struct {
	Replies []ReadReply `json:"replies"`
}

// ReadReply is a route's response.
type ReadReply struct {
	Status int `json:"status"`
	// Tag stands for ETag.
	Tag  string         `json:"tag,omitzero"`
	Body jsontext.Value `json:"body,omitzero"`
}
