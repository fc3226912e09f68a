// Package a2a holds the end-to-end tests and benchmarks of A2A and of agentctl chat: stock clients and a
// terminal against a real host.
package a2a
