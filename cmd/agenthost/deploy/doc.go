// Package deploy holds the image's Dockerfile and the Kubernetes files, which
// docs/deploy.md describes. Its only Go code is their tests.
package deploy
