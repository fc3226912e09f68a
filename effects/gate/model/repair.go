package model

import (
	"regexp"
	"slices"
	"strings"
)

// repairs are tried in order on a request that the provider refused. Each adds to the call's
// trial and says what it did, or returns "" if it does not apply or has nothing left to try.
var repairs = []func(*call, *request, *fault) string{
	(*call).repairReasoning, (*call).repairImages, (*call).repairParameters, (*call).repairRoles, (*call).repairHistory,
}

func (c *call) repair(r *request, f *fault) string {
	if f.kind == overflow || f.kind == exhausted {
		return ""
	}
	for _, repair := range repairs {
		if remedy := repair(c, r, f); remedy != "" {
			return remedy
		}
	}
	return ""
}

var (
	saysUnsupported = anyOf(`unsupported|not.support|n't support|only support|unknown|unrecognized|unexpected|not (permitted|allowed)|extra.(forbidden|inputs)|deprecated`)
	// Reasoning is sealed for one account, region or model, and a gateway may move between them.
	saysStaleReasoning = anyOf(`encrypted.content|(thinking|thought).{0,40}(signature|modified)|signature.{0,40}thinking|rs_\w+.{0,60}(not found|required following)`)
	saysReasoning      = anyOf(strings.Join(reasoningMembers, "|"))
	saysMissing        = anyOf(`missing|required|(passed|sent) back`)
	saysImage          = anyOf(`image|multi.?modal|\bvision`)
)

func (c *call) repairReasoning(r *request, f *fault) string {
	switch {
	case saysStaleReasoning(f.report):
		return c.withhold(r.piecesOf(reasoningPiece), "without the reasoning of earlier responses")
	case c.dialect != completions || c.trial.Reasoning != "" || f.kind != rejected:
	case strings.Contains(f.report, "reasoning_content") && saysMissing(f.report):
		c.trial.Reasoning = required
		return "with blank reasoning where the model's own is gone"
	case saysReasoning(f.report) && !strings.Contains(f.report, "reasoning_effort") && len(r.piecesOf(reasoningPiece)) > 0:
		c.trial.Reasoning = unwanted
		return "without reasoning from now on"
	}
	return ""
}

// blamesImages is how the gate finds out that a model cannot see. Some servers say so with a status of 404 or 500.
func (f *fault) blamesImages() bool {
	passing := f.kind == transient && !saysUnsupported(f.report) && !saysMissing(f.report)
	return !passing && saysImage(f.report)
}

func (c *call) repairImages(r *request, f *fault) string {
	if !f.blamesImages() || c.refusedAttachments(f) {
		return ""
	}
	return c.withhold(r.piecesOf(imagePiece), "without images")
}

// optionalParameters are those that the runtime adds unasked, each with the one that can take its place, if any.
var optionalParameters = [][2]string{
	{"max_tokens", "max_completion_tokens"}, {"max_completion_tokens", "max_tokens"},
	{"temperature"}, {"top_p"}, {"frequency_penalty"}, {"presence_penalty"}, {"parallel_tool_calls"}, {"stream_options"},
	{"prompt_cache_key"}, {"include"}, {"reasoning_effort"}, {"reasoning"}, {"output_config"}, {"thinking"},
}

func (c *call) repairParameters(r *request, f *fault) string {
	if f.kind != rejected || !saysUnsupported(f.report) {
		return ""
	}
	for _, parameter := range optionalParameters {
		name, replacement := parameter[0], parameter[1]
		_, tried := c.trial.Replaced[name]
		_, triedOther := c.trial.Replaced[replacement]
		chosen := c.source.profile.Effort != "" && (strings.HasPrefix(name, "reasoning") || name == "output_config")
		if r.members[name] == nil || tried || triedOther || chosen || replacement != "" && !strings.Contains(f.report, "max_completion_tokens") ||
			!regexp.MustCompile(`\b`+name+`\b`).MatchString(f.report) {
			continue
		}
		c.trial.Replaced[name] = replacement
		return "without " + name
	}
	return ""
}

// saysRoles is what the chat templates of Gemma and Mistral say, with any status.
var saysRoles = anyOf(`roles must alternate|unexpected role .?user.? after role .?tool`)

func (c *call) repairRoles(_ *request, f *fault) string {
	if c.trial.Alternate || !saysRoles(f.report) {
		return ""
	}
	c.trial.Alternate = true
	return "with alternating roles from now on"
}

// repairHistory looks for what the provider refuses among earlier turns. Most refusals are of
// the newest input, which fails its turn and is taken back. So this tries only what no
// provider has yet accepted, and tries more only if the turn before was refused too.
func (c *call) repairHistory(r *request, f *fault) string {
	so := c.recorded()
	blamed := f.kind.blamesConversation() || f.crashed() && so.failures == maxAttempts-1
	if !blamed || r.compacting || so.ending != unended {
		return ""
	}
	earlier := before(c.prompt, r.pieces())
	var unanswered []piece
	var again bool
	c.memory.consult(note{}, func(known *knowledge) {
		again = known.refused
		unanswered = slices.DeleteFunc(slices.Clone(earlier), func(p piece) bool { return !known.unanswered[promptDigest(p.text)] })
	})
	remedy := c.withhold(unanswered, "without the prompts that were never answered")
	if remedy == "" && again {
		remedy = c.withhold(earlier[lastResponse(earlier, unanswered):], "without the model's last response")
	}
	if remedy == "" && again && !f.crashed() {
		remedy = c.withhold(earlier, "without the words of earlier turns")
	}
	return remedy
}

var promptTime = regexp.MustCompile(`^<current_datetime>[^<]*</current_datetime>`)

// promptDigest is the same for a prompt as it was given and as the runtime sends it.
func promptDigest(prompt string) digest {
	return digestOf(strings.TrimSpace(promptTime.ReplaceAllString(prompt, "")))
}

// before returns what was said before a prompt. The runtime's reminders are no part of that.
func before(prompt string, pieces []piece) []piece {
	for i, p := range slices.Backward(pieces) {
		if p.kind == promptPiece && strings.Contains(p.text, strings.TrimSpace(prompt)) {
			return slices.DeleteFunc(pieces[:i], func(p piece) bool { return strings.HasPrefix(p.text, "<system_reminder>") })
		}
	}
	return nil
}

// lastResponse returns where the model's last run of pieces begins, or 0. What follows an
// unanswered prompt does not count, since a rebuilt conversation has a note there.
func lastResponse(pieces, unanswered []piece) (at int) {
	answered := true
	for i, p := range pieces {
		if p.kind == promptPiece {
			answered = !slices.Contains(unanswered, p)
		} else if answered && i > 0 && p.byModel && !pieces[i-1].byModel {
			at = i
		}
	}
	return at
}

func (r *request) piecesOf(kind pieceKind) []piece {
	return slices.DeleteFunc(r.pieces(), func(p piece) bool { return p.kind != kind })
}

// withhold adds pieces to the trial, and returns the remedy if any is new.
func (c *call) withhold(pieces []piece, remedy string) string {
	had := len(c.trial.Withheld)
	for _, p := range pieces {
		c.trial.Withheld[p.key] = true
	}
	if len(c.trial.Withheld) == had {
		return ""
	}
	return remedy
}
