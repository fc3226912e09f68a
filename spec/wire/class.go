package wire

import (
	"maps"
	"net/http"
	"slices"
)

// Class is what a [Code] means for whoever gets it. Decide by the class: the HTTP status only follows from it.
type Class int

// The classes.
const (
	// ClassUnavailable is no verdict: something failed or could not be reached, and a repeat may succeed.
	ClassUnavailable Class = iota
	// ClassDenied is a verdict that authority is missing. From an authority check, it ends the host.
	ClassDenied
	// ClassRefused is a verdict on one action or limit. It fails only that request or call.
	ClassRefused
	// ClassConflict contradicts what has already happened.
	ClassConflict
	// ClassBusy is a full queue.
	ClassBusy

	// The rest are faults of the request itself.
	ClassInvalid
	ClassUnauthenticated
	ClassNotFound
	ClassWrongMethod
	ClassTooLarge
	ClassWrongMediaType
)

var statuses = [...]int{
	ClassUnavailable:     http.StatusServiceUnavailable,
	ClassDenied:          http.StatusForbidden,
	ClassRefused:         http.StatusForbidden,
	ClassConflict:        http.StatusConflict,
	ClassBusy:            http.StatusTooManyRequests,
	ClassInvalid:         http.StatusBadRequest,
	ClassUnauthenticated: http.StatusUnauthorized,
	ClassNotFound:        http.StatusNotFound,
	ClassWrongMethod:     http.StatusMethodNotAllowed,
	ClassTooLarge:        http.StatusRequestEntityTooLarge,
	ClassWrongMediaType:  http.StatusUnsupportedMediaType,
}

var classes = map[Code]Class{}

// code declares a code of this class.
func (c Class) code(code Code) Code {
	classes[code] = c
	return code
}

// Class returns the class that the code was declared with. A code of another release is no verdict.
func (c Code) Class() Class { return classes[c] }

// Status is the HTTP status of a response that carries the code.
func (c Code) Status() int { return statuses[c.Class()] }

// Codes lists every known code, sorted.
func Codes() []Code { return slices.Sorted(maps.Keys(classes)) }
