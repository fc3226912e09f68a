// Package llama tests the host against the real llama-server. Its tests need the
// build tag llama; `make llama-test` runs them.
package llama
