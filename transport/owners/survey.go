package owners

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/url"
	"slices"
)

// Survey shakes hands with each owner, and logs those that fail. A host calls
// no owner until its session begins, and would look well with wrong addresses.
func Survey(ctx context.Context, options Options, log *slog.Logger) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: DefaultTimeout}, Config: &tls.Config{RootCAs: cmp.Or(options.Roots, x509.NewCertPool())}}
	origins := []string{options.Orchestrator, options.Environment, options.Identity, options.Events}
	slices.Sort(origins)
	for _, origin := range slices.Compact(origins) {
		if err := greet(ctx, &dialer, origin); err != nil && ctx.Err() == nil {
			log.Warn("an owner cannot be reached", "address", origin, "error", err)
		}
	}
}

func greet(ctx context.Context, dialer *tls.Dialer, origin string) error {
	at, err := url.Parse(origin)
	if err != nil {
		return err
	}
	connection, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(at.Hostname(), cmp.Or(at.Port(), "443")))
	if err == nil {
		_ = connection.Close() // The handshake was all that was asked.
	}
	return err
}
