package server

import (
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"

	"github.com/agenthost/agenthost/spec/wire"
)

// Anyone may ask whether the host is ready, and each check costs five owner calls.
const (
	readyInterval = 500 * time.Millisecond
	readyBurst    = 5
	readyTimeout  = 5 * time.Second
)

func (s *Server) routeHealth(host Host) {
	s.add(http.MethodGet, wire.PathLive, func(c echo.Context) error {
		return respond(c.Response(), http.StatusOK, wire.Health{Status: wire.HealthLive})
	})
	ready := &paced{limiter: rate.NewLimiter(rate.Every(readyInterval), readyBurst), timeout: readyTimeout, work: func(ctx context.Context) error {
		err := host.Healthy(ctx)
		if err != nil {
			s.log.Debug("not ready", "cause", err)
		}
		return err
	}}
	s.add(http.MethodGet, wire.PathReady, func(c echo.Context) error {
		if ready.run(c.Request().Context()) != nil {
			return c.NoContent(http.StatusServiceUnavailable)
		}
		return respond(c.Response(), http.StatusOK, wire.Health{Status: wire.HealthReady})
	})
}
