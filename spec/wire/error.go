package wire

import (
	"errors"
	"fmt"
	"strings"
)

// Sent tells whether a failed turn's prompt reached the model. It is "" where there was no turn.
type Sent string

// The values of [HeaderSent].
const (
	SentNo      Sent = "no"
	SentYes     Sent = "yes"
	SentUnknown Sent = "unknown"
)

// Error is a refusal or a failure that a caller can be told about.
// One value may reach several callers, so change only a copy.
type Error struct {
	Code   Code
	Detail string // the cause, for the caller; never a credential, and a prompt only by [Error.Quoting]
	Sent   Sent

	TraceID          string             // with CodeExecutionFailed
	Failure          *StartupFailure    // with CodeStartupTimeBudgetExceeded
	FixedCreditGuard *FixedCreditDenial // with CodeCostBudgetExhausted, at a limit of zero

	cause error
	// quoted is how much of the end of Detail is a quotation.
	quoted int
}

// Errorf returns an error with a formatted detail. The verb %w wraps, as in fmt.Errorf.
func Errorf(code Code, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	return &Error{Code: code, Detail: cause.Error(), cause: cause}
}

// AsError returns the first *Error in err's chain. Any other error becomes
// [CodeExecutionFailed], and nil stays nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return Errorf(CodeExecutionFailed, "%w", err)
}

// CodeOf returns the code that [AsError] gives err, or "" for nil.
func CodeOf(err error) Code {
	if e := AsError(err); e != nil {
		return e.Code
	}
	return ""
}

// Error returns the code and the detail.
func (e *Error) Error() string {
	if e.Detail == "" {
		return string(e.Code)
	}
	return string(e.Code) + ": " + e.Detail
}

// Unwrap returns what [Errorf] wrapped.
func (e *Error) Unwrap() error { return e.cause }

// WithSent returns a copy that tells whether the prompt reached the model.
func (e *Error) WithSent(sent Sent) *Error {
	changed := *e
	changed.Sent = sent
	return &changed
}

// Quoting returns a copy whose detail ends with a provider's own words, which may repeat the prompt.
func (e *Error) Quoting(words string) *Error {
	changed, quotation := *e, ": "+words
	changed.Detail += quotation
	changed.quoted += len(quotation)
	return &changed
}

// LogDetail is [Error.HeaderDetail] without what was added by [Error.Quoting].
func (e *Error) LogDetail() string {
	own := Error{Detail: e.Detail[:len(e.Detail)-e.quoted]}
	return own.HeaderDetail()
}

const maxHeaderDetail = 512

// HeaderDetail returns the detail as a value for [HeaderDetail]: short, and printable ASCII.
func (e *Error) HeaderDetail() string {
	return strings.Map(func(r rune) rune {
		switch {
		case r < ' ':
			return ' '
		case r > '~':
			return '?'
		}
		return r
	}, e.Detail[:min(len(e.Detail), maxHeaderDetail)])
}

// ErrorBody is the body of the host's error responses. The detail travels in a
// header, because upstream's callers refuse members that they do not know.
type ErrorBody struct {
	Code    Code   `json:"code"`
	TraceID string `json:"traceId,omitzero"`
	// Failure has three states: left out, null (startup errors with no missed deadline), and set.
	Failure          **StartupFailure   `json:"failure,omitzero"`
	FixedCreditGuard *FixedCreditDenial `json:"fixedCreditGuard,omitzero"`
}

// Body returns the response body for the error.
func (e *Error) Body() ErrorBody {
	body := ErrorBody{Code: e.Code, TraceID: e.TraceID, FixedCreditGuard: e.FixedCreditGuard}
	switch e.Code {
	case CodeStartupPhaseMissingOrImageMismatch, CodeStartupEvidenceInvalid, CodeStartupTimeBudgetExceeded:
		body.Failure = new(e.Failure)
	}
	return body
}

// Err rebuilds the error from a response's body and its two headers.
func (b ErrorBody) Err(detail string, sent Sent) *Error {
	e := &Error{Code: b.Code, Detail: detail, Sent: sent, TraceID: b.TraceID, FixedCreditGuard: b.FixedCreditGuard}
	if b.Failure != nil {
		e.Failure = *b.Failure
	}
	return e
}

// OwnerErrorBody is the body of an owner's error responses.
type OwnerErrorBody struct {
	Error Code `json:"error"`
}
