// Package e2e tests the host's promises on the real agenthost process, the real
// native runtime and the embedded owners. Only the model is scripted.
package e2e
