package model

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
)

// The runtime compacts when the provider's counts near the capacity that it assumes.
// Either can be wrong, so the gate also watches the size of requests, and answers
// "too large" itself where that is due. It has no tokenizer, and counts bytes of text.
const (
	// bytesPerToken is more than prose or code takes, so a request that is longer than this allows has too many tokens.
	bytesPerToken = 5
	// compactAt is the percentage of the window that leaves room to ask for a summary.
	compactAt = 80
)

// gauge is what the gate has seen of the sizes of requests since the session was opened.
type gauge struct {
	// limit is the user's, or zero.
	limit int
	// largest is the largest request that was accepted, and floor the one that followed the last compaction.
	largest, floor int
	phase          compaction
}

// compaction is how far the runtime has come with one that the gate asked for.
type compaction int

const (
	notAsked compaction = iota
	asked
	underWay
)

// opaque opens the strings whose length says nothing about their tokens.
var opaque = []string{`;base64,`, `"data":"`, `"encrypted_content":"`, `"signature":"`, `"thought_signature":"`, `__thought__`}

// size is the length of a request's text.
func (r *request) size() int {
	size := len(r.body)
	for _, marker := range opaque {
		for _, rest, found := bytes.Cut(r.body, []byte(marker)); found; _, rest, found = bytes.Cut(rest, []byte(marker)) {
			length := max(bytes.IndexAny(rest, `"\ `), 0)
			size, rest = size-length, rest[length:]
		}
	}
	return size
}

// crowds reports whether the conversation should be compacted before a request is sent.
// The gate says so once. After that the provider decides, so a wrong guess ends no conversation.
func (m *memory) crowds(r *request) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	g, window := &m.gauge, m.known.window
	if window == 0 || 0 < g.limit && g.limit < window {
		window = g.limit
	}
	switch {
	case window == 0 || g.phase == underWay:
		return false
	case r.compacting:
		// The runtime then leaves the oldest messages out of the summary.
		g.phase = underWay
		return r.size() > max(window, g.largest)
	case g.phase == notAsked && r.size() > max(window*compactAt/100, min(g.floor*100/compactAt, window+g.floor/4)) && r.holdsResponse():
		g.phase = asked
		return true
	}
	return false
}

// holdsResponse reports whether the model has spoken yet. Before that there is nothing to compact.
func (r *request) holdsResponse() bool {
	return bytes.Contains(r.body, []byte(`"role":"assistant"`)) || bytes.Contains(r.body, []byte(`"call_id":`))
}

// accepted keeps what made the provider take a request.
func (m *memory) accepted(r *request, trial note) {
	size := r.size()
	m.mu.Lock()
	defer m.mu.Unlock()
	g := &m.gauge
	if g.largest = max(g.largest, size); !r.compacting && g.phase != notAsked {
		g.floor, g.phase = size, notAsked
	}
	if 0 < m.known.window && m.known.window < size {
		trial.Window = &size
	}
	if m.known.refused {
		trial.Refused = new(false)
	}
	m.keepLocked(trial)
}

var (
	statedLimit = regexp.MustCompile(`(?:n_ctx|context (?:length|size|window)|(?:model|prompt|input) length (?:is|of)|limit|allowed|>)\D{0,12}?(\d{4,7})\b`)
	statedCount = regexp.MustCompile(`(?:(?:n_prompt_tokens|requested|count|length|contains)\D{0,8}(\d{4,8})\b|\b(\d{4,8}) (?:input )?tokens)`)
)

// overflowed narrows the window after the provider found a request too long.
func (m *memory) overflowed(r *request, f *fault) {
	size, report := r.size(), strings.ReplaceAll(f.report, ",", "")
	window := size * 9 / 10
	if match := statedLimit.FindStringSubmatch(report); match != nil {
		limit, _ := strconv.Atoi(match[1]) // The pattern admits only digits.
		for _, match := range statedCount.FindAllStringSubmatch(report, -1) {
			if count, _ := strconv.Atoi(match[1] + match[2]); count > limit {
				window = min(window, size*limit/count)
			}
		}
	} else if size < len(r.body)/2 {
		return // Its images may be what was too large.
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.gauge.largest >= size { // The server has been started again with less room.
		m.gauge.largest = 0
	}
	if window = max(window, m.gauge.largest); m.known.window == 0 || window < m.known.window {
		m.keepLocked(note{Window: &window})
	}
}
