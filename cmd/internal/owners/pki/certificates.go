// Package pki is the owners' keys: a certificate authority for loopback, and an OIDC issuer of bearers.
// The authority's key and the issuer's are never stored.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

const certificateLifetime = 365 * 24 * time.Hour

// Folder holds the PEM files that a host needs.
type Folder string

// CAFile is the authority that signed the owners' and the host's certificates.
func (f Folder) CAFile() string { return filepath.Join(string(f), "ca.crt") }

// HostCertificate returns a server certificate for 127.0.0.1, ::1 and localhost, and its key.
func (f Folder) HostCertificate() (certFile, keyFile string) {
	return filepath.Join(string(f), "host.crt"), filepath.Join(string(f), "host.key")
}

// Certificates come from an authority whose key is forgotten once it has signed them.
type Certificates struct {
	Folder
	Owners tls.Certificate
	pool   *x509.CertPool
}

// CAPool trusts that authority alone.
func (c Certificates) CAPool() *x509.CertPool { return c.pool }

// NewCertificates makes an authority and its certificates, in place of those in the folder.
func NewCertificates(dir Folder) (Certificates, error) {
	ca, err := certify(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "AgentHost local authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return Certificates{}, err
	}
	owners, ownersErr := certify(loopbackServer("AgentHost owners"), &ca)
	host, hostErr := certify(loopbackServer("AgentHost"), &ca)
	if err := errors.Join(ownersErr, hostErr); err != nil {
		return Certificates{}, err
	}
	hostKey, err := x509.MarshalPKCS8PrivateKey(host.PrivateKey)
	if err != nil {
		return Certificates{}, err
	}
	write := func(path, kind string, der []byte) error {
		return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
	}
	pool := x509.NewCertPool()
	pool.AddCert(ca.Leaf)
	hostCertFile, hostKeyFile := dir.HostCertificate()
	return Certificates{dir, owners, pool}, errors.Join(
		write(dir.CAFile(), "CERTIFICATE", ca.Leaf.Raw),
		write(hostCertFile, "CERTIFICATE", host.Leaf.Raw),
		write(hostKeyFile, "PRIVATE KEY", hostKey))
}

func loopbackServer(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
}

// certify makes a key and its certificate, which is self-signed if there is no authority.
func certify(template *x509.Certificate, authority *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(certificateLifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
