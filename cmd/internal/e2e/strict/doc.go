// Package strict tests a real host against the stand-in for Agentweaver's own owners, in both of their revisions.
package strict
