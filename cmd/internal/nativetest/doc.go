// Package nativetest tests effects/copilot against the real runtime and the
// scripted model. It lives here because effects cannot import cmd/internal.
package nativetest
