// Package contract holds the tests that validate a real host's traffic,
// with its callers and with its owners, against the files in spec/openapi.
package contract
