package a2a

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/errordetails"

	"github.com/agenthost/agenthost/spec/wire"
)

// The members of an error's ErrorInfo metadata.
const (
	infoCode   = "code"
	infoStatus = "status"
	infoSent   = "sent"
)

// specified are the errors of A2A that a refusal of this package may wrap.
var specified = []error{
	protocol.ErrParseError, protocol.ErrInvalidParams, protocol.ErrVersionNotSupported, protocol.ErrUnsupportedOperation,
	protocol.ErrUnsupportedContentType, protocol.ErrPushNotificationNotSupported,
}

// refuse returns a refusal that reaches the caller as one of the specified errors.
func refuse(kind error, format string, args ...any) *wire.Error {
	return wire.Errorf(wire.CodeRequestInvalid, "%w: "+format, append([]any{kind}, args...)...)
}

// kindOf returns the error of A2A that is closest to a refusal.
func kindOf(refusal *wire.Error) error {
	for _, kind := range specified {
		if errors.Is(refusal, kind) {
			return kind
		}
	}
	switch class := refusal.Code.Class(); {
	case refusal.Code == wire.CodeTaskNotFound:
		return protocol.ErrTaskNotFound
	case refusal.Code == wire.CodeTaskNotCancelable:
		return protocol.ErrTaskNotCancelable
	case refusal.Code == wire.CodeAttachmentInvalid, refusal.Code == wire.CodeAttachmentUnsupported:
		return protocol.ErrUnsupportedContentType
	case class == wire.ClassInvalid:
		return protocol.ErrInvalidParams
	case class == wire.ClassUnauthenticated:
		return protocol.ErrUnauthenticated
	case class == wire.ClassDenied, class == wire.ClassRefused:
		return protocol.ErrUnauthorized
	default:
		return protocol.ErrServerError
	}
}

func protocolError(refusal *wire.Error) *protocol.Error {
	info := map[string]string{infoCode: string(refusal.Code), infoStatus: strconv.Itoa(refusal.Code.Status())}
	if refusal.Sent != "" {
		info[infoSent] = string(refusal.Sent)
	}
	return protocol.NewError(kindOf(refusal), strings.ToValidUTF8(refusal.Error(), "\uFFFD")).WithErrorInfoMeta(info)
}

// RefusalOf returns the host's own error from one that a2a-go's client gave, or else err itself.
func RefusalOf(err error) error {
	failure, ok := errors.AsType[*protocol.Error](err)
	if !ok {
		return err
	}
	info, _ := failure.ErrorInfo().Value["metadata"].(map[string]string)
	switch code := info[infoCode]; {
	case code != "":
		return &wire.Error{Code: wire.Code(code), Detail: strings.TrimPrefix(failure.Message, code+": "), Sent: wire.Sent(info[infoSent])}
	case errors.Is(err, protocol.ErrUnauthenticated):
		return wire.Errorf(wire.CodeUnauthenticated, "the host did not accept the bearer")
	default:
		return err
	}
}

// The error bodies below are for what a2a-go cannot say: a status that it does
// not know, and a refusal that comes before its handler.

type restError struct {
	Code    int                   `json:"code"`
	Status  string                `json:"status"`
	Message string                `json:"message"`
	Details []*errordetails.Typed `json:"details"`
}

var statusNames = map[int]string{
	http.StatusBadRequest:         "INVALID_ARGUMENT",
	http.StatusConflict:           "ABORTED",
	http.StatusTooManyRequests:    "RESOURCE_EXHAUSTED",
	http.StatusServiceUnavailable: "UNAVAILABLE",
}

type rpcError struct {
	Code    int                   `json:"code"`
	Message string                `json:"message"`
	Data    []*errordetails.Typed `json:"data"`
}

var rpcCodes = map[error]int{protocol.ErrParseError: -32700, protocol.ErrInvalidParams: -32602, protocol.ErrVersionNotSupported: -32009}
