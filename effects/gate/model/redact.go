package model

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	redacted = "[redacted]"
	// Local servers are given placeholder keys such as "x" or "ollama". Removing
	// those would garble an error, and would change the words of an answer.
	minKeyInError  = 4
	minKeyInAnswer = 16
)

// redactor removes the key, and any other secret, from what a provider sends back.
type redactor []string

// text also removes a secret as JSON and URLs spell it.
func (r redactor) text(text string) string {
	for _, secret := range r {
		if len(secret) < minKeyInError {
			continue
		}
		for _, spelling := range []string{secret, strings.ReplaceAll(secret, "/", `\/`), url.QueryEscape(secret)} {
			text = strings.ReplaceAll(text, spelling, redacted)
		}
	}
	return text
}

// header leaves Content-Type alone, which a placeholder key could be part of.
func (r redactor) header(header http.Header) {
	for name, values := range header {
		for i, value := range values {
			if name != "Content-Type" {
				values[i] = r.text(value)
			}
		}
	}
}

// stream covers a successful response, which can still end in an error event.
func (r redactor) stream(body io.Reader) io.Reader {
	for _, secret := range r {
		if len(secret) >= minKeyInAnswer {
			body = &masker{source: body, key: []byte(secret)}
		}
	}
	return body
}

// masker overwrites a key with as many asterisks. It holds back only an end of
// the input that could be the start of the key, so events are not delayed.
type masker struct {
	source io.Reader
	key    []byte
	buffer []byte
	ready  int // how much of the buffer is known to be free of the key
	err    error
}

func (m *masker) Read(p []byte) (int, error) {
	for m.ready == 0 && m.err == nil && len(p) > 0 {
		var n int
		n, m.err = m.source.Read(p)
		m.buffer = append(m.buffer, p[:n]...)
		m.mask()
	}
	n := copy(p, m.buffer[:m.ready])
	m.buffer, m.ready = slices.Delete(m.buffer, 0, n), m.ready-n
	if m.ready > 0 {
		return n, nil
	}
	return n, m.err
}

func (m *masker) mask() {
	rest := m.buffer
	for at := bytes.Index(rest, m.key); at >= 0; at = bytes.Index(rest, m.key) {
		copy(rest[at:], bytes.Repeat([]byte("*"), len(m.key)))
		rest = rest[at+len(m.key):]
	}
	held := 0
	if m.err == nil {
		held = min(len(m.key)-1, len(rest))
	}
	for !bytes.HasPrefix(m.key, rest[len(rest)-held:]) {
		held--
	}
	m.ready = len(m.buffer) - held
}
