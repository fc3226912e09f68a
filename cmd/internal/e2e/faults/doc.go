// Package faults is a fleet's fault run: users talk to two built replicas on a real PostgreSQL, while
// replicas, hosts and the database are killed and frozen. It needs the build tag postgres.
package faults
