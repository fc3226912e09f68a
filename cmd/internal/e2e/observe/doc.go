// Package observe tests what a real host shows of itself: its state, its
// traces, its metrics and the inspector. The tests that need Chromium have the build tag browser.
package observe
