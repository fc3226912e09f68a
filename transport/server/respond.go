package server

import (
	"cmp"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"go.opentelemetry.io/otel/trace"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/internal/header"
)

// HeaderCode repeats a refusal's code, so that a proxy need not read the body of either binding.
const HeaderCode = "Agenthost-Code"

// retryAfter is the advice, in seconds, that goes with a full queue and with a 503.
const retryAfter = "1"

func respond[Body any](w http.ResponseWriter, status int, body Body) error {
	data, err := wire.Encode(body)
	if err != nil { // the library's error could quote an answer
		return wire.Errorf(wire.CodeExecutionFailed, "the response cannot be encoded").WithSent(wire.SentUnknown)
	}
	w.Header().Set("Content-Type", header.JSON)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(bodyTimeout))
	w.WriteHeader(status)
	_, _ = w.Write(data) // A caller that has left can ask again.
	return nil
}

// refuse logs a failed request and answers it.
func (s *Server) refuse(err error, c echo.Context) {
	refusal := describe(err, c.Request())
	status := refusal.Code.Status()
	s.logRefusal(c, status, &refusal)
	if c.Response().Committed {
		return
	}
	SetRefusalHeaders(c.Response().Header(), &refusal)
	if respond(c.Response(), status, refusal.Body()) != nil {
		c.Response().WriteHeader(status)
	}
}

// SetRefusalHeaders sets the headers that go with a refusal, whatever its body.
func SetRefusalHeaders(h http.Header, refusal *wire.Error) {
	h.Set(HeaderCode, string(refusal.Code))
	if refusal.Detail != "" {
		h.Set(wire.HeaderDetail, refusal.HeaderDetail())
	}
	if refusal.Sent != "" {
		h.Set(wire.HeaderSent, string(refusal.Sent))
	}
	switch refusal.Code.Class() {
	case wire.ClassUnauthenticated:
		h.Set("WWW-Authenticate", "Bearer")
	case wire.ClassBusy, wire.ClassUnavailable:
		h.Set("Retry-After", retryAfter)
	}
}

// describe returns a copy, since the host gives one error to every caller of a turn.
func describe(err error, r *http.Request) wire.Error {
	switch {
	case errors.Is(err, echo.ErrNotFound):
		err = wire.Errorf(wire.CodeRouteNotFound, "the host has no such route")
	case errors.Is(err, echo.ErrMethodNotAllowed):
		err = wire.Errorf(wire.CodeMethodNotAllowed, "the route takes another method")
	}
	refusal := *wire.AsError(err)
	if r.URL.Path == wire.PathSend {
		refusal.Sent = cmp.Or(refusal.Sent, wire.SentNo)
	}
	if refusal.Code == wire.CodeExecutionFailed && refusal.TraceID == "" {
		id := trace.SpanContextFromContext(r.Context()).TraceID()
		if !id.IsValid() {
			_, _ = rand.Read(id[:]) // It never fails.
		}
		refusal.TraceID = id.String()
	}
	return refusal
}

// logRefusal names the route and not the URL, which the caller wrote.
func (s *Server) logRefusal(c echo.Context, status int, refusal *wire.Error) {
	level := slog.LevelInfo
	if refusal.Code.Class() == wire.ClassUnavailable {
		level = slog.LevelWarn
	}
	attrs := []slog.Attr{
		slog.String("route", strings.ReplaceAll(c.Path(), `\`, "")),
		slog.String("from", c.Request().RemoteAddr),
		slog.Int("status", status),
		slog.String("code", string(refusal.Code)),
		slog.String("detail", refusal.LogDetail()),
	}
	if refusal.Sent != "" {
		attrs = append(attrs, slog.String("sent", string(refusal.Sent)))
	}
	if refusal.TraceID != "" {
		attrs = append(attrs, slog.String("traceId", refusal.TraceID))
	}
	s.log.LogAttrs(c.Request().Context(), level, "request failed", attrs...)
}
