// Package mcp tests MCP servers through agentctl, a real host and the real runtime.
package mcp
