package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

const keysVersion = 1

// Keys are what the replicas of a fleet share, as they are stored. Each key is PKCS #8.
type Keys struct {
	Version int `json:"version"`
	// Certificate is the authority's, as DER.
	Certificate  []byte `json:"certificate"`
	AuthorityKey []byte `json:"authorityKey"`
	// HostsKey signs the bearers of hosts, and UsersKey the tokens of people. Neither opens what the other does.
	HostsKey []byte `json:"hostsKey"`
	UsersKey []byte `json:"usersKey"`
}

// NewKeys makes a fleet's keys, but for that of users, which may have signed tokens already.
func NewKeys(usersKey []byte) (Keys, error) {
	authority, err := NewAuthority()
	if err != nil {
		return Keys{}, err
	}
	keys := Keys{Version: keysVersion, Certificate: authority.own.Leaf.Raw}
	keys.AuthorityKey, err = x509.MarshalPKCS8PrivateKey(authority.own.PrivateKey)
	hostsKey, failure := newStoredKey()
	keys.HostsKey, keys.UsersKey = hostsKey, usersKey
	return keys, errors.Join(err, failure)
}

func newStoredKey() ([]byte, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKCS8PrivateKey(key)
}

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// Parse reads one of the keys.
func (k Keys) Parse(der []byte) (*ecdsa.PrivateKey, error) {
	if k.Version != keysVersion {
		return nil, fmt.Errorf("the fleet's keys have the version %d, and this release reads %d", k.Version, keysVersion)
	}
	parsed, err := x509.ParsePKCS8PrivateKey(der)
	key, ok := parsed.(*ecdsa.PrivateKey)
	if !ok {
		return nil, errors.Join(errors.New("a key of the fleet is damaged"), err)
	}
	return key, nil
}

// Authority returns the fleet's.
func (k Keys) Authority() (Authority, error) {
	key, keyErr := k.Parse(k.AuthorityKey)
	leaf, err := x509.ParseCertificate(k.Certificate)
	return Authority{tls.Certificate{Certificate: [][]byte{k.Certificate}, PrivateKey: key, Leaf: leaf}}, errors.Join(keyErr, err)
}
