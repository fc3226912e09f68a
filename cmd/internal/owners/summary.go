package owners

import (
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

// Summary tells a conversation from others.
type Summary struct {
	Turns int `json:"turns"`
	// Title is the start of the first prompt, on one line.
	Title string `json:"title"`
}

// Summary reads the first entries alone.
func (s Session) Summary() (Summary, error) {
	return View(s, func(tx *Tx) (Summary, error) { return tx.summary(), nil })
}

func (tx *Tx) summary() Summary {
	const titleRunes, searched = 60, 16
	summary := Summary{Turns: tx.ledger().ModelTurns}
	for _, e := range journal.list(tx, 0, searched) {
		if e.Role == wire.RoleUser {
			summary.Title = strings.Join(strings.Fields(tx.describe(e).Text), " ")
			break
		}
	}
	if runes := []rune(summary.Title); len(runes) > titleRunes {
		summary.Title = string(runes[:titleRunes-1]) + "…"
	}
	return summary
}

// LastModelBut names the last model in the journal that has another name, or is "".
func (s Session) LastModelBut(name string) (string, error) {
	return View(s, func(tx *Tx) (string, error) {
		for position := journal.last(tx); position > 0; position-- {
			if e, _ := journal.at(tx, position); e.Ack.Reference.Material.ModelID != name {
				return e.Ack.Reference.Material.ModelID, nil
			}
		}
		return "", nil
	})
}
