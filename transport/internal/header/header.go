// Package header reads the HTTP headers that both sides of the protocol insist on.
package header

import (
	"mime"
	"net/http"
	"strings"
)

// JSON is the media type of every body.
const JSON = "application/json"

// NoStore reports whether Cache-Control has the directive no-store.
func NoStore(h http.Header) bool {
	for _, line := range h["Cache-Control"] {
		for directive := range strings.SplitSeq(line, ",") {
			if strings.EqualFold(strings.TrimSpace(directive), "no-store") {
				return true
			}
		}
	}
	return false
}

// IsJSON reports whether Content-Type is JSON, in no other charset than UTF-8.
func IsJSON(h http.Header) bool {
	mediaType, parameters, err := mime.ParseMediaType(h.Get("Content-Type"))
	charset := parameters["charset"]
	return err == nil && mediaType == JSON && (charset == "" || strings.EqualFold(charset, "utf-8"))
}
