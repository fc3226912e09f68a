// Package spec holds the contracts: the OpenAPI files, the diagrams and the
// list of guarantees. Its tests keep the source in line with them.
package spec
