// Package openapi holds the OpenAPI files of the host and of its owners. Its
// tests write them from package wire, and fail when the two have drifted apart.
package openapi
