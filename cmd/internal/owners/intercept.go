package owners

import (
	"context"
	"errors"
	"net/http"

	"github.com/agenthost/agenthost/spec/wire"
)

// Stage is the point in a call at which a [Hook] sees it.
type Stage string

// The two stages of every call.
const (
	Before Stage = "before" // the owner has done nothing yet
	After  Stage = "after"  // what the owner did is on disk, and the reply is yet to be sent
)

// Call is one request to an owner. Its bodies hold credentials and prompts.
type Call struct {
	Owner   Owner
	Stage   Stage
	Method  string
	Pattern string // the route as package wire names it, such as wire.PatternMaterial
	Path    string
	Header  http.Header // the request's
	Request []byte
	Status  int    // at After; a hook may change it
	Reply   []byte // likewise
}

// Hook sees each call twice, as the same *Call, and many calls at once. It holds a call by blocking;
// ctx ends when the caller hangs up or the owners close. It may call any method of [Owners].
//
// Returning nil lets the call go on. [ErrDrop] cuts the connection, [Refuse] picks the reply,
// and any other error is a 503. A call that fails at [Before] has no effect and no [After].
type Hook func(ctx context.Context, call *Call) error

// ErrDrop from a [Hook] leaves the caller without a reply.
var ErrDrop = errors.New("drop the reply")

// Refuse returns the error with which a [Hook] makes an owner answer with a status and a code.
func Refuse(status int, code wire.Code) error {
	return &refusal{status: status, code: code, detail: "a hook refused the call"}
}

// Intercept sets the hook for the calls that arrive from now on. Nil removes it.
func (o *Owners) Intercept(hook Hook) { o.hook.Store(&hook) }
