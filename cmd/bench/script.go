package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
)

// Every workspace has this file.
const viewedFile, viewedText = "note.txt", "a note to read"

// exchange is a prompt and the answer that the script owes it.
type exchange struct{ prompt, answer string }

var textTurn = exchange{"Say ok.", "ok"}

// refusedPrompt makes the provider answer with an error.
const refusedPrompt = "refuse this"

func viewTurn(calls int) exchange     { return exchange{fmt.Sprint("view ", calls), "ok"} }
func shellTurn(line string) exchange  { return exchange{"run " + line + "; true", "ok"} }
func longAnswer(bytes int) exchange   { return exchange{fmt.Sprint("say ", bytes), prose(bytes)} }
func longPrompt(bytes int) exchange   { return exchange{prose(bytes), "ok"} }
func skillTurn(skill string) exchange { return exchange{"use " + skill, "ok"} }
func mcpTurn(bytes int) exchange      { return exchange{fmt.Sprint("call ", bytes), "ok"} }
func slowTurn(d time.Duration) exchange {
	return exchange{fmt.Sprint("think ", d.Milliseconds()), "ok"}
}

// script answers at once, unless it is asked to think. It says "ok" only if every tool did its work, so that no failure is timed.
func script(r *scripted.Request) scripted.Reply {
	verb, rest, _ := strings.Cut(r.Prompt, " ")
	count, _ := strconv.Atoi(rest)
	switch {
	case r.Compaction:
		return scripted.Say(scripted.Summary)
	case r.Step > 0:
		proof := map[string]string{"view": viewedText, "run": "exit code 0", "use": "loaded successfully", "call": proseStart}[verb]
		if i := slices.IndexFunc(r.Results, func(m scripted.Message) bool { return !strings.Contains(m.Text, proof) }); i >= 0 {
			return scripted.Say(r.Results[i].Text)
		}
	case verb == "view":
		return scripted.Together(slices.Repeat([]scripted.Reply{scripted.View(viewedFile)}, count)...)
	case verb == "run":
		return scripted.Bash(rest)
	case verb == "use":
		return scripted.Call("skill", scripted.Args{"skill": rest})
	case verb == "call":
		return scripted.Call(mcpServer+"__"+mcpTool(0), scripted.Args{"text": rest})
	case verb == "think":
		time.Sleep(time.Duration(count) * time.Millisecond)
	case verb == "say":
		return scripted.Reply{Text: prose(count), ChunkRunes: 100}
	// A compaction in mid-turn moves the prompt into its summary.
	case verb == "refuse", r.Prompt == "" && bytes.Contains(r.Body, []byte(refusedPrompt)):
		return scripted.Fail(http.StatusBadRequest, "refused on purpose")
	}
	return scripted.Say(textTurn.answer)
}

const proseStart = "Line 0 says"

// prose returns text of a given length, with what JSON must escape.
func prose(length int) string {
	var text strings.Builder
	for line := 0; text.Len() < length; line++ {
		fmt.Fprintf(&text, "Line %d says that the \"quick\" brown fox jumps over the lazy dog.\n", line)
	}
	return text.String()[:length-1] + "."
}

// sender runs one turn, by any route.
type sender func(ctx context.Context, prompt string) (string, error)

// check runs a turn, and compares its answer with the script's.
func (send sender) check(ctx context.Context, e exchange) error {
	answer, err := send(ctx, e.prompt)
	if err == nil && answer != e.answer {
		err = fmt.Errorf("%.40q was answered with %d bytes, %.400q, and not with %.40q", e.prompt, len(answer), answer, e.answer)
	}
	return err
}

// talk lengthens the conversation by some text turns.
func (send sender) talk(ctx context.Context, turns int) error {
	for range turns {
		if err := send.check(ctx, textTurn); err != nil {
			return err
		}
	}
	return nil
}

// alternate gives each sender one text turn a round, in an order that changes, so that
// what one leaves running after its answer does not always fall on the same other.
func alternate(ctx context.Context, rounds int, senders ...sender) ([]samples, error) {
	times := make([]samples, len(senders))
	for range rounds {
		for _, i := range rand.Perm(len(senders)) {
			if err := times[i].time(func() error { return senders[i].check(ctx, textTurn) }); err != nil {
				return nil, err
			}
		}
	}
	return times, nil
}
