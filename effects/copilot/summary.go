package copilot

import (
	"bytes"
	"slices"
)

// When the runtime compacts after "too large", it quotes the latest prompts in full above
// the summary. If they are what filled the window, nothing is gained and the turn fails.
// These are the parts of that message, as a request's JSON spells them.
const (
	summaryStart = `:"Some of the conversation history has been summarized`
	quoteStart   = `<user_message>\n`
	quotesEnd    = `\n\nHere is a summary of the prior context:`
	quoteLeftOut = `(A long message. The summary covers it.)\n</user_message>\n`
	// maxQuoteBytes is how long an earlier prompt may be to stay.
	maxQuoteBytes = 1 << 10
)

// withShortQuotes leaves long prompts out of a request's summary, apart from the last, which the turn is about.
func withShortQuotes(body []byte) []byte {
	start := bytes.Index(body, []byte(summaryStart))
	if start < 0 {
		return body
	}
	quoted, _, found := bytes.Cut(body[start:], []byte(quotesEnd))
	if !found {
		return body
	}
	quotes := bytes.Split(quoted, []byte(quoteStart))
	for i := 1; i < len(quotes)-1; i++ {
		if len(quotes[i]) > maxQuoteBytes {
			quotes[i] = []byte(quoteLeftOut)
		}
	}
	return slices.Concat(body[:start], bytes.Join(quotes, []byte(quoteStart)), body[start+len(quoted):])
}
