package model

import (
	"bytes"
	"regexp"
	"sort"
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

// window is the size of the largest request that should be sent, or zero.
func (m *memory) window() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if limit := m.gauge.limit; m.known.window == 0 || 0 < limit && limit < m.known.window {
		return limit
	}
	return m.known.window
}

// shortestText is what is left of a text, at least, in a request for a summary.
const shortestText = 200

// shorten takes excess bytes out of a request for a summary, from the ends of its longest texts.
// Told that the request is too large, the runtime would leave half of the conversation out, or all of it.
func (r *request) shorten(d *dialect, prompt string, excess int) {
	const mark = " [… shortened]"
	pieces, long := piecesIn(r.members[d.history]), map[digest]int{}
	for i, p := range pieces {
		// The last piece asks for the summary. And a turn had better fail than answer a part of its prompt.
		needed := i == len(pieces)-1 || len(prompt) > shortestText && strings.Contains(p.text, prompt)
		if p.kind == textPiece || p.kind == promptPiece && !needed {
			long[p.key] = len(p.text) - len(mark)
		}
	}
	limit := shortestText + sort.Search(len(r.history), func(more int) bool {
		saved := 0
		for _, p := range pieces {
			saved += max(long[p.key]-shortestText-more, 0)
		}
		return saved < excess
	})
	r.members[d.history] = encode(sift(objectsIn(r.members[d.history]), func(p piece) string {
		if long[p.key] > limit {
			return head(p.text, limit) + mark
		}
		return p.text
	}))
	r.body = encode(r.members)
}

// crowds reports whether the conversation should be compacted before a request is sent.
// The gate says so once. After that the provider decides, so a wrong guess ends no conversation.
func (m *memory) crowds(r *request) bool {
	window := m.window()
	m.mu.Lock()
	defer m.mu.Unlock()
	g := &m.gauge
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
	return bytes.Contains(r.history, []byte(`"role":"assistant"`)) || bytes.Contains(r.history, []byte(`"call_id":`))
}

// accepted records the size of a request that the provider took.
func (m *memory) accepted(r *request) {
	size := r.size()
	m.mu.Lock()
	defer m.mu.Unlock()
	g := &m.gauge
	if g.largest = max(g.largest, size); !r.compacting && g.phase != notAsked {
		g.floor, g.phase = size, notAsked
	}
	if 0 < m.known.window && m.known.window < size {
		m.keepLocked(note{Window: &size})
	}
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
