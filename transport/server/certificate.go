package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
)

// Certificate is a TLS key pair in two PEM files, which may be renewed while the server runs.
type Certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu              sync.Mutex
	certPEM, keyPEM []byte // as last read, usable or not
	pair            *tls.Certificate
}

// LoadCertificate reads the pair. The log is told of later renewals, and of renewals that cannot be used.
func LoadCertificate(certFile, keyFile string, log *slog.Logger) (*Certificate, error) {
	c := &Certificate{certFile: certFile, keyFile: keyFile, log: log}
	if _, err := c.reload(); err != nil {
		return nil, err
	}
	return c, nil
}

// Current reads both files for each handshake, which costs little beside the
// handshake and sees every way of replacing them.
func (c *Certificate) Current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch renewed, err := c.reload(); {
	case err != nil: // perhaps only one of the files has been replaced so far
		c.log.Warn("keeping the previous TLS certificate", "cause", err)
	case renewed:
		c.log.Info("loaded a renewed TLS certificate", "expires", c.pair.Leaf.NotAfter)
	}
	return c.pair, nil
}

// reload reports each change once.
func (c *Certificate) reload() (renewed bool, err error) {
	certPEM, certErr := os.ReadFile(c.certFile)
	keyPEM, keyErr := os.ReadFile(c.keyFile)
	if c.pair != nil && bytes.Equal(certPEM, c.certPEM) && bytes.Equal(keyPEM, c.keyPEM) {
		return false, nil
	}
	c.certPEM, c.keyPEM = certPEM, keyPEM
	if err := errors.Join(certErr, keyErr); err != nil {
		return false, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return false, fmt.Errorf("%s and %s: %w", c.certFile, c.keyFile, err)
	}
	c.pair = &pair
	return true, nil
}
