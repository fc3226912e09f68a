package owners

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

const (
	caFile       = "ca.crt"
	hostCertFile = "host.crt"
	hostKeyFile  = "host.key"
)

// certificates come from an authority whose key is forgotten once it has signed them.
type certificates struct {
	pool   *x509.CertPool
	owners tls.Certificate
}

func newCertificates(dir string) (certificates, error) {
	ca, err := certify(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "AgentHost local authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return certificates{}, err
	}
	owners, ownersErr := certify(loopbackServer("AgentHost owners"), &ca)
	host, hostErr := certify(loopbackServer("AgentHost"), &ca)
	if err := errors.Join(ownersErr, hostErr); err != nil {
		return certificates{}, err
	}
	hostKey, err := x509.MarshalPKCS8PrivateKey(host.PrivateKey)
	if err != nil {
		return certificates{}, err
	}
	write := func(name, kind string, der []byte) error {
		return os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
	}
	pool := x509.NewCertPool()
	pool.AddCert(ca.Leaf)
	return certificates{pool: pool, owners: owners}, errors.Join(
		write(caFile, "CERTIFICATE", ca.Leaf.Raw),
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
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(leaseLifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
