package rules

import (
	"slices"
	"sync"

	netgate "github.com/agenthost/agenthost/effects/gate/net"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// maxConsents bounds what a person's "always" adds. About further patterns they are asked each time.
const maxConsents = 1024

// unlisted stands in a verdict for the rule that [Lists.RefuseUnlisted] is.
const unlisted = "connections to hosts that are not listed"

// Effect is what the rules make of a call. The higher one wins.
type Effect int

// The effects.
const (
	Allow Effect = iota
	Ask
	Deny
)

// Verdict is the rules' word on one call.
type Verdict struct {
	Effect Effect
	// Rule is the one that decided, or "" if none spoke.
	Rule string
	// Consented says that Rule is a person's earlier "always".
	Consented bool
	// Unsure says that Rule might not apply, if all of the command were known.
	Unsure bool
	// Always are the rules that would let a call like this one pass unasked. It is empty if there are none.
	Always []Rule
}

// Err is the refusal that the model reads, or nil if the call is not denied.
func (v Verdict) Err() error {
	if v.Effect != Deny {
		return nil
	}
	if v.Rule == unlisted {
		return wire.Errorf(wire.CodeRuleDenied, "the operator has not opened that host; do not try another way to the same end")
	}
	if v.Unsure {
		return wire.Errorf(wire.CodeRuleDenied, "the user's rule denies %s, and this command is not plain enough to tell whether that applies; write it out in full, in several calls if it is long", v.Rule)
	}
	return wire.Errorf(wire.CodeRuleDenied, "the user's rule denies %s; do not try another way to the same end", v.Rule)
}

// deed is one thing that a call does: it runs a command, touches a path, uses a name or reaches a host.
type deed struct {
	action wire.CallAction
	text   glob
	to     netgate.Destination
	// known is false if something in it is settled only as it runs. It then matches no allow.
	known bool
	// aliases are other readings of a command, which a deny or an ask also looks at.
	aliases []glob
	// offer is a pattern that covers it and its like, or "".
	offer string
}

// Book is a host's rules, and what a person has added to them. It is safe for concurrent use.
type Book struct {
	workspace string
	lists     Lists

	mu       sync.RWMutex
	consents []Rule
}

// New returns the book of a workspace, whose path has no links.
func New(workspace string, lists Lists) *Book {
	b := &Book{workspace: workspace}
	b.lists = Lists{b.anchor(lists.Allow), b.anchor(lists.Ask), b.anchor(lists.Deny), lists.RefuseUnlisted}
	return b
}

func (b *Book) anchor(list []Rule) []Rule {
	list = slices.Clone(list)
	for i, r := range list {
		if r.Pattern != "" && (r.Action == wire.CallRead || r.Action == wire.CallWrite) {
			list[i].glob = pathPattern(b.workspace, r.Pattern)
		}
	}
	return list
}

// Consent adds what a verdict offered as Always.
func (b *Book) Consent(always []Rule) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.consents) < maxConsents {
		b.consents = append(b.consents, b.anchor(always)...)
	}
}

// JudgeCall judges each deed of a tool call, and returns the strictest verdict.
func (b *Book) JudgeCall(call native.ToolCall) Verdict {
	if len(b.lists.Allow)+len(b.lists.Ask)+len(b.lists.Deny) == 0 {
		return Verdict{}
	}
	var verdict Verdict
	var always []Rule
	offered := true
	for _, d := range b.deeds(call) {
		v := b.judge(d, call.Action)
		if v.Effect > verdict.Effect || v.Effect == verdict.Effect && (verdict.Rule == "" || verdict.Unsure && v.Rule != "") {
			verdict = v
		}
		if v.Effect == Ask {
			offered = offered && len(v.Always) > 0 && len(always) < maxConsents
			if offered && !slices.ContainsFunc(always, v.Always[0].is) {
				always = append(always, v.Always...)
			}
		}
	}
	if verdict.Always = nil; offered && verdict.Effect == Ask {
		verdict.Always = always
	}
	return verdict
}

// JudgeConnection asks about a destination that no rule allows, unless such are refused.
// For an MCP server, its entry takes the place of the allows.
func (b *Book) JudgeConnection(c native.Connection) Verdict {
	d := deed{action: wire.CallConnect, to: c.To, known: true}
	v, listed := b.judge(d, wire.CallConnect), c.Listed
	if c.Server == "" {
		listed = slices.ContainsFunc(b.lists.Allow, d.isAllowedBy)
	}
	asksForIt := func(r Rule) bool { return r.Pattern != "" && d.mayBe(r) }
	switch {
	case v.Effect == Deny:
	case b.lists.RefuseUnlisted && !listed:
		return Verdict{Effect: Deny, Rule: unlisted}
	case c.Server == "" || slices.ContainsFunc(b.lists.Ask, asksForIt):
	case listed:
		return Verdict{Rule: "allowNet of " + c.Server}
	default:
		v = Verdict{}
	}
	if v.Rule == "" || v.Effect == Ask {
		v.Effect, v.Always = Ask, []Rule{{Action: wire.CallConnect, Pattern: c.To.String()}}
	}
	return v
}

func (b *Book) deeds(call native.ToolCall) (deeds []deed) {
	switch call.Action {
	case wire.CallShell:
		deeds = shellDeeds(b.workspace, call.Subject)
	case wire.CallRead, wire.CallWrite:
		for _, path := range call.Paths {
			deeds = append(deeds, pathDeeds(call.Action, b.workspace, path)...)
		}
	case wire.CallSkill:
		deeds = []deed{{action: call.Action, text: glob(call.Subject), known: true, offer: literal(call.Subject)}}
	case wire.CallMCP:
		deeds = []deed{{action: call.Action, text: glob(call.Tool), known: true, offer: literal(call.Tool)}}
	default:
	}
	// Whatever a call turns out to do, the rules on its whole action hold.
	if !slices.ContainsFunc(deeds, func(d deed) bool { return d.action == call.Action }) {
		deeds = append(deeds, deed{action: call.Action})
	}
	return deeds
}

// judge has the order of the rules. A bare ask on the call's own action also covers its redirections.
func (b *Book) judge(d deed, whole wire.CallAction) Verdict {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if r, found := find(b.lists.Deny, d.mayBe); found {
		return Verdict{Effect: Deny, Rule: r.String(), Unsure: !d.surelyIs(r)}
	}
	consent, consented := find(b.consents, d.isAllowedBy)
	stillAsks := func(r Rule) bool {
		return r.Pattern != "" && d.mayBe(r) && (!d.isAllowedBy(r) || !slices.ContainsFunc(b.consents, r.is))
	}
	if r, found := find(b.lists.Ask, stillAsks); found {
		return d.ask(r, r.Pattern)
	}
	if r, found := find(b.lists.Allow, d.isAllowedBy); found {
		return Verdict{Rule: r.String()}
	}
	if consented {
		return Verdict{Rule: consent.String(), Consented: true}
	}
	bare := func(r Rule) bool {
		return r.Pattern == "" && (r.Action == d.action || r.Action == whole && d.action == wire.CallWrite)
	}
	if r, found := find(b.lists.Ask, bare); found {
		return d.ask(r, d.offer)
	}
	return Verdict{}
}

// ask offers a pattern only if it would spare the person this very question.
func (d deed) ask(by Rule, pattern string) Verdict {
	v := Verdict{Effect: Ask, Rule: by.String()}
	if pattern == by.Pattern && pattern != "" {
		if d.isAllowedBy(by) {
			v.Always = []Rule{by}
		}
	} else if always, err := Parse(Rule{Action: d.action, Pattern: pattern}.String()); err == nil && pattern != "" && d.known {
		v.Always = []Rule{always}
	}
	return v
}

func (r Rule) is(other Rule) bool { return r.Action == other.Action && r.Pattern == other.Pattern }

func (d deed) mayBe(r Rule) bool {
	return d.fits(r, func() bool { return r.glob.meets(d.text) || slices.ContainsFunc(d.aliases, r.glob.meets) })
}

func (d deed) surelyIs(r Rule) bool {
	return d.fits(r, func() bool { return r.glob.covers(d.text) || slices.ContainsFunc(d.aliases, r.glob.covers) })
}

func (d deed) isAllowedBy(r Rule) bool {
	return d.fits(r, func() bool { return d.known && r.glob.covers(d.text) })
}

func (d deed) fits(r Rule, matches func() bool) bool {
	switch {
	case r.Action != d.action:
		return false
	case r.Pattern == "":
		return true
	case r.Action == wire.CallConnect:
		return r.host.Matches(d.to)
	default:
		return matches()
	}
}

func find(list []Rule, fits func(Rule) bool) (Rule, bool) {
	if i := slices.IndexFunc(list, fits); i >= 0 {
		return list[i], true
	}
	return Rule{}, false
}

// literal returns a name as a pattern for itself alone, or "" if there is none.
func literal(name string) string {
	if slices.Contains(glob(name), '*') {
		return ""
	}
	return name
}
