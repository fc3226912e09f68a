package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
)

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
	authority, err := NewAuthority()
	if err != nil {
		return Certificates{}, err
	}
	owners, err := authority.Certify("AgentHost owners", Loopback()...)
	return Certificates{dir, owners, authority.Pool()}, errors.Join(err, os.WriteFile(dir.CAFile(), authority.PEM(), 0o600), dir.Certify(authority))
}

// Certify writes a new [Folder.HostCertificate].
func (f Folder) Certify(authority Authority) error {
	certificate, key, err := authority.CertifyHost(Loopback()...)
	if err != nil {
		return err
	}
	certFile, keyFile := f.HostCertificate()
	return errors.Join(os.WriteFile(certFile, certificate, 0o600), os.WriteFile(keyFile, key, 0o600))
}
