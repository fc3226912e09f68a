package client

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"os"
)

// ReadRoots reads a PEM file of authorities. With no file it returns nil, which stands for the system's.
func ReadRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bytes.TrimPrefix(pem, []byte("\uFEFF"))) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}
