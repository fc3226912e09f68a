package owners

import (
	"cmp"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// conversationPageSize is more than the 16 ended turns that a host's state lists.
	conversationPageSize = 20
	// A page has this much of a prompt and of an answer.
	excerptBytes, excerptLines = 1 << 10, 12
)

// Place is a point in the conversation: after so many entries of the journal, and so many events of hosts.
type Place struct {
	Journal int64 `json:"journal"`
	Hosts   int64 `json:"hosts"`
}

func (p Place) rank() int64 { return p.Journal + p.Hosts }

// Span asks for the entries that lead up to a place.
type Span struct {
	// Until is the end of the conversation if it is nil.
	Until *Place `json:"until,omitzero"`
	// From is the lowest rank that is wanted.
	From int64 `json:"from,omitzero"`
}

// ConversationPage is the last part of a [Span], newest first. Reading one costs the same however long the conversation is.
type ConversationPage struct {
	Entries []ConversationEntry `json:"entries"`
	// Earlier is where the page before it ends, if the span has one.
	Earlier *Place `json:"earlier,omitzero"`
	// Usage and Spent are of the whole conversation.
	Usage UsageTotals   `json:"usage"`
	Spent wire.Spending `json:"spent"`
}

// ConversationEntry is a turn, or a host's start or end.
type ConversationEntry struct {
	// Rank rises through the conversation.
	Rank int64        `json:"rank"`
	Turn *TurnSummary `json:"turn,omitzero"`
	Host *HostEvent   `json:"host,omitzero"`
}

// TurnOutcome is what the records show of how a turn ended.
type TurnOutcome string

// The values of TurnOutcome.
const (
	// TurnOpen is the last turn of a host that has not ended.
	TurnOpen      TurnOutcome = "open"
	TurnCompleted TurnOutcome = "completed"
	// TurnInterrupted was open when its host stopped or died.
	TurnInterrupted TurnOutcome = "interrupted"
	TurnFailed      TurnOutcome = "failed"
	TurnCanceled    TurnOutcome = "canceled"
)

// TurnSummary is a turn whose prompt is in the journal.
type TurnSummary struct {
	ID      wire.UUID   `json:"id"`
	At      wire.Time   `json:"at"`
	Outcome TurnOutcome `json:"outcome"`
	Prompt  Excerpt     `json:"prompt"`
	Answer  *Excerpt    `json:"answer,omitzero"`
	Calls   CallRun     `json:"calls"`
	// Images names those that came with the prompt.
	Images []string      `json:"images,omitzero"`
	Spent  wire.Spending `json:"spent"`
	// Ending is what the host said of a turn that it could not complete.
	Ending wire.TurnEnding `json:"ending,omitzero"`
}

// Excerpt is the start of a text.
type Excerpt struct {
	Text string `json:"text"`
	// Clipped says that there is more, and Damaged that this is not what was stored.
	Clipped bool `json:"clipped,omitzero"`
	Damaged bool `json:"damaged,omitzero"`
}

func excerpt(text string, bytes, lines int) Excerpt {
	start := strings.SplitAfterN(strings.ToValidUTF8(text[:min(len(text), bytes)], ""), "\n", lines+1)
	kept := strings.Join(start[:min(len(start), lines)], "")
	return Excerpt{Text: kept, Clipped: len(kept) < len(text)}
}

// Conversation reads the turns, with the starts and ends of hosts between them.
func (s Session) Conversation(span Span) (ConversationPage, error) {
	return View(s, func(tx *Tx) (ConversationPage, error) { return tx.conversation(span, tx.session.Host != nil), nil })
}

// EndedConversation is [Session.Conversation] for a reader who knows that nothing orchestrates the session.
func (s Session) EndedConversation(span Span) (ConversationPage, error) {
	return View(s, func(tx *Tx) (ConversationPage, error) { return tx.conversation(span, false), nil })
}

// conversation merges the journal and the hosts' events, going back.
func (tx *Tx) conversation(span Span, attended bool) (page ConversationPage) {
	page.Usage, page.Spent = tx.ledger().Usage, tx.Spending()
	latest := tx.lastHostEvent()
	if latest.Change == HostStarted && !attended {
		latest = tx.orphaned(latest) // as the next start will record it
	}
	at := Place{Journal: journal.last(tx), Hosts: latest.Position}
	if until := span.Until; until != nil {
		at = Place{Journal: min(at.Journal, until.Journal), Hosts: min(at.Hosts, until.Hosts)}
	}
	for host := latest; at.rank() >= max(span.From, 1) && tx.failure == nil; {
		if host.Position != at.Hosts {
			host, _ = hostEvents.at(tx, at.Hosts)
		}
		entry, next := ConversationEntry{Rank: at.rank()}, at
		if at.Hosts > 0 && host.After >= at.Journal {
			entry.Host = new(host)
			next.Hosts--
		} else {
			if e, _ := journal.at(tx, at.Journal); e.Role == wire.RoleUser {
				entry.Turn = tx.summarize(e, latest)
			}
			next.Journal--
		}
		if entry.Host != nil || entry.Turn != nil {
			if len(page.Entries) == conversationPageSize {
				page.Earlier = &at
				break
			}
			page.Entries = append(page.Entries, entry)
		}
		at = next
	}
	return page
}

func (tx *Tx) summarize(prompt entry, latest HostEvent) *TurnSummary {
	id := prompt.Ack.EventID
	t := &TurnSummary{ID: id, At: prompt.OccurredAt, Prompt: tx.start(prompt), Calls: tx.callRun(CallSpan{Turn: id})}
	spent, _ := tx.SpendingOf(id)
	t.Ending, _ = endings.get(tx, id)
	t.Spent, t.Outcome = spent.Spending, tx.outcome(prompt, t.Ending.Code, latest)
	for _, image := range tx.ReadAttachments(id).Attachments {
		t.Images = append(t.Images, cmp.Or(image.Name, image.MediaType))
	}
	if parts := tx.answerParts(id); len(parts) > 0 {
		t.Answer = new(tx.start(parts[0]))
	}
	return t
}

func (tx *Tx) start(e entry) Excerpt {
	whole := tx.describe(e)
	start := excerpt(whole.Text, excerptBytes, excerptLines)
	start.Damaged = whole.Damaged
	return start
}

func (tx *Tx) outcome(prompt entry, ending wire.Code, latest HostEvent) TurnOutcome {
	switch {
	case tx.completion(prompt.Ack.EventID).State == wire.CompletionCompleted:
		return TurnCompleted
	case ending == wire.CodeTurnCanceled:
		return TurnCanceled
	case ending == wire.CodeShuttingDown:
		return TurnInterrupted
	case ending != "":
		return TurnFailed
	}
	// The host has said nothing, so what came next must tell.
	for position := prompt.Ack.Position + 1; ; position++ {
		switch later, found := journal.at(tx, position); {
		case !found && latest.Change == HostStarted && latest.Instance == prompt.writer():
			return TurnOpen
		case !found || later.writer() != prompt.writer():
			return TurnInterrupted
		case later.Role == wire.RoleUser:
			return TurnFailed
		}
	}
}

// Texts is all that the journal has of a turn.
type Texts struct {
	Prompt string `json:"prompt"`
	Answer string `json:"answer"`
}

// Texts reads a turn's whole prompt and answer.
func (s Session) Texts(turn wire.UUID) (Texts, error) {
	return View(s, func(tx *Tx) (Texts, error) {
		prompt, _ := journal.get(tx, turn)
		if prompt.Role != wire.RoleUser {
			return Texts{}, notFound("the journal has no such turn")
		}
		var answer strings.Builder
		for _, part := range tx.answerParts(turn) {
			answer.WriteString(tx.describe(part).Text)
		}
		return Texts{Prompt: tx.describe(prompt).Text, Answer: answer.String()}, nil
	})
}
