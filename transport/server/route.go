package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"
	"go.opentelemetry.io/otel/propagation"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/internal/header"
)

// Handler answers an authenticated caller. An error that it returns before
// writing becomes the response, as [wire.AsError] reads it.
type Handler func(w http.ResponseWriter, r *http.Request, caller port.Caller) error

// Handle adds a route behind the host's authentication. A colon in path is
// literal, and a final * matches any rest. Reading more than [wire.MaxBodyBytes]
// of the body fails.
func (s *Server) Handle(method, path string, handler Handler) {
	s.HandleUpTo(wire.MaxBodyBytes, method, path, handler)
}

// HandleUpTo is Handle with another limit on the body.
func (s *Server) HandleUpTo(limit int64, method, path string, handler Handler) {
	s.add(method, path, func(c echo.Context) error {
		r := c.Request()
		caller, err := s.authenticate(r)
		if err != nil {
			return err
		}
		if r.TLS == nil || wire.NormalHost(&url.URL{Scheme: "https", Host: r.Host}) != s.authority {
			return wire.Errorf(wire.CodeConfigurationAudienceInvalid, "this host answers only at https://%s", s.authority)
		}
		if r.ContentLength > limit {
			return bodyTooLarge(limit)
		}
		r.Body = http.MaxBytesReader(c.Response().Writer, r.Body, limit)
		r = r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header)))
		c.SetRequest(r)
		return handler(c.Response(), r, caller)
	})
}

// HandleAnonymous adds a route that anyone may call, under any host name. The path is as for Handle.
func (s *Server) HandleAnonymous(method, path string, handler http.Handler) {
	s.add(method, path, echo.WrapHandler(handler))
}

func (s *Server) add(method, path string, handler echo.HandlerFunc) {
	s.echo.Add(method, strings.ReplaceAll(path, ":", `\:`), handler) // to echo, a bare colon starts a parameter
}

// Get adds an authenticated route that answers with JSON.
func Get[Response any](s *Server, path string, serve func(context.Context, port.Caller) (Response, error)) {
	s.Handle(http.MethodGet, path, func(w http.ResponseWriter, r *http.Request, caller port.Caller) error {
		response, err := serve(r.Context(), caller)
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, response)
	})
}

// Validator is a request that can check its own form.
type Validator interface{ Validate() error }

// Post adds an authenticated route that takes and answers JSON. Only a request that decodes strictly and is valid is served.
func Post[Request Validator, Response any](s *Server, path string, serve func(context.Context, port.Caller, Request) (Response, error)) {
	s.Handle(http.MethodPost, path, func(w http.ResponseWriter, r *http.Request, caller port.Caller) error {
		body, err := ReadJSON(r)
		if err != nil {
			return err
		}
		request, err := wire.DecodeRequest[Request](body)
		if err != nil {
			return err
		}
		if err := request.Validate(); err != nil {
			return err
		}
		response, err := serve(r.Context(), caller, request)
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, response)
	})
}

func bodyTooLarge(limit int64) error {
	return wire.Errorf(wire.CodeBodyTooLarge, "the body is over %d bytes", limit)
}

// ReadJSON returns the body of a request that a [Handler] got, if it is declared as JSON and within the limit.
func ReadJSON(r *http.Request) ([]byte, error) {
	if !header.IsJSON(r.Header) {
		return nil, wire.Errorf(wire.CodeMediaTypeUnsupported, "Content-Type must be %s, in UTF-8", header.JSON)
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, wire.Errorf(wire.CodeMediaTypeUnsupported, "the body must have no Content-Encoding")
	}
	body, err := io.ReadAll(r.Body)
	if tooLarge, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, bodyTooLarge(tooLarge.Limit)
	} else if err != nil {
		return nil, wire.Errorf(wire.CodeRequestInvalid, "the body was cut short: %w", err)
	}
	return body, nil
}

func (s *Server) authenticate(r *http.Request) (port.Caller, error) {
	var caller port.Caller
	switch tenants := r.Header.Values(wire.HeaderTenant); {
	case len(tenants) == 1 && wire.ValidIdentifier(tenants[0]):
		caller.Tenant = tenants[0]
	case len(tenants) > 0:
		return caller, unauthenticated(wire.HeaderTenant + " must name one tenant, or be left out")
	}
	var err error
	if caller.Bearer, err = Bearer(r); err != nil {
		return caller, err
	}
	// People ask the state route when things hang, so it must not wait for the issuer.
	claims, err := s.tokens.verify(r.Context(), caller.Bearer, r.URL.Path == wire.PathState)
	if err == nil {
		caller.Subject, caller.Session, caller.ExpiresAt = claims.Subject, claims.Session, claims.Expiry.Time()
	}
	return caller, err
}

// Bearer returns a request's token, unverified.
func Bearer(r *http.Request) (wire.Secret, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if len(r.Header["Authorization"]) != 1 || !strings.EqualFold(scheme, "Bearer") {
		return "", unauthenticated("the request needs one Authorization header, with a bearer token")
	}
	return wire.Secret(strings.TrimSpace(token)), nil
}
