package a2a

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/internal/header"
	"github.com/agenthost/agenthost/transport/server"
)

// stallLimit is how long a caller may take none of a response before it loses its connection.
const stallLimit = time.Minute

// exchange is one request, and the writer of its response. It adds what
// a2a-go's handlers have no way to say: the host's statuses and headers, and
// event IDs that a stream can be continued from.
type exchange struct {
	http.ResponseWriter
	caller      port.Caller
	lastEventID string
	rpc         bool

	// a2a-go makes a stream's events on one goroutine and writes them on another.
	refusal atomic.Pointer[wire.Error]
	// labels has the first line of the event being written, and of the one that waits for it.
	labels chan string

	started, replaced bool
}

type exchangeKey struct{}

func newExchange(w http.ResponseWriter, r *http.Request, caller port.Caller, rpc bool) *exchange {
	return &exchange{ResponseWriter: w, caller: caller, lastEventID: r.Header.Get(HeaderLastEventID), rpc: rpc, labels: make(chan string, 2)}
}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

// fail records why a request failed, and returns that in a2a-go's terms.
func (x *exchange) fail(err error) error {
	refusal := wire.AsError(err)
	x.refusal.Store(refusal)
	return protocolError(refusal)
}

func (x *exchange) WriteHeader(status int) {
	if refusal := x.refusal.Load(); refusal != nil && status == http.StatusInternalServerError {
		x.writeRefusal(nil)
		return
	}
	x.start(status)
}

func (x *exchange) start(status int) {
	x.started = true
	x.Header().Set("Cache-Control", "no-store")
	if refusal := x.refusal.Load(); refusal != nil {
		server.SetRefusalHeaders(x.Header(), refusal)
	}
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(data []byte) (int, error) {
	if !x.started {
		x.start(http.StatusOK)
	}
	if x.replaced {
		return len(data), nil
	}
	_ = http.NewResponseController(x.ResponseWriter).SetWriteDeadline(time.Now().Add(stallLimit))
	if !bytes.HasPrefix(data, []byte("id: ")) {
		return x.ResponseWriter.Write(data)
	}
	// a2a-go opens each event with a random ID, in a write of its own, and has no option to choose it.
	label := errorLabel
	select {
	case label = <-x.labels:
	default:
	}
	_, err := io.WriteString(x.ResponseWriter, label)
	return len(data), err
}

// errorLabel opens the event that ends a stream with an error. It has no ID, so the reader's last one stands.
const errorLabel = "event: error\n"

func (x *exchange) Flush() { _ = http.NewResponseController(x.ResponseWriter).Flush() }

// writeRefusal answers in a2a-go's place. A JSON-RPC error has status 200, since clients read no other.
func (x *exchange) writeRefusal(id jsontext.Value) {
	refusal := x.refusal.Load()
	failure, status := protocolError(refusal), refusal.Code.Status()
	x.Header().Set("Content-Type", header.JSON)
	if x.rpc {
		x.start(http.StatusOK)
		_ = json.MarshalWrite(x, struct {
			Version string         `json:"jsonrpc"`
			ID      jsontext.Value `json:"id"`
			Error   rpcError       `json:"error"`
		}{"2.0", id, rpcError{rpcCodes[failure.Err], failure.Message, failure.TypedDetails}})
	} else {
		x.start(status)
		_ = json.MarshalWrite(x, map[string]restError{"error": {status, statusNames[status], failure.Message, failure.TypedDetails}})
	}
	x.replaced = true
}

// emitter returns a function that sends an event under an ID, and reports whether the reader is still there.
func (x *exchange) emitter(yield func(protocol.Event, error) bool) func(protocol.Event, Note) bool {
	return func(event protocol.Event, note Note) bool {
		event.SetMeta(Extension, note)
		x.labels <- "id: " + note.EventID + "\n"
		return yield(event, nil)
	}
}
