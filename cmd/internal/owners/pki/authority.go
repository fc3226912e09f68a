// Package pki is the owners' keys: a certificate authority, and an OIDC issuer of bearers.
// Those of agentctl are never stored, and a fleet keeps its [Keys] in its database.
package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

const (
	certificateLifetime = 365 * 24 * time.Hour
	authorityLifetime   = 20 * certificateLifetime
)

// Loopback are the names of this machine.
func Loopback() []string { return []string{"localhost", "127.0.0.1", "::1"} }

// Authority signs the certificates of servers.
type Authority struct{ own tls.Certificate }

// NewAuthority returns one with a new key.
func NewAuthority() (Authority, error) {
	own, err := certify(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "AgentHost authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, authorityLifetime, nil)
	return Authority{own}, err
}

// Pool trusts this authority alone.
func (a Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.own.Leaf)
	return pool
}

// PEM is the authority's certificate, for others to trust.
func (a Authority) PEM() []byte { return certificatePEM(a.own) }

// Certify makes a key and a certificate for a server with these names and addresses.
func (a Authority) Certify(subject string, hosts ...string) (tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: subject},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return certify(template, certificateLifetime, &a.own)
}

// CertifyHost is Certify for another process, which gets them as PEM.
func (a Authority) CertifyHost(hosts ...string) (certificate, key []byte, _ error) {
	host, err := a.Certify("AgentHost", hosts...)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(host.PrivateKey)
	return certificatePEM(host), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func certificatePEM(c tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Leaf.Raw})
}

// certify makes a key and its certificate, which is self-signed if there is no authority.
func certify(template *x509.Certificate, lifetime time.Duration, authority *tls.Certificate) (tls.Certificate, error) {
	key, err := newKey()
	if err != nil {
		return tls.Certificate{}, err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(lifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
