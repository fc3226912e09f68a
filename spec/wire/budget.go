package wire

import (
	"encoding"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Budget bounds the [Spending] of a conversation, or of one turn. A limit that is zero is not set.
type Budget struct {
	MaxTokens TokenLimit `json:"maxTokens,omitzero"`
	MaxCost   CostLimit  `json:"maxCost,omitzero"`
}

// IsSet reports whether there is any limit.
func (b Budget) IsSet() bool { return b != Budget{} }

// Narrowed returns the lower of each pair of limits.
func (b Budget) Narrowed(other Budget) Budget {
	if other.MaxTokens != 0 && (b.MaxTokens == 0 || other.MaxTokens < b.MaxTokens) {
		b.MaxTokens = other.MaxTokens
	}
	if other.MaxCost.IsSet() && (!b.MaxCost.IsSet() || other.MaxCost.Cmp(b.MaxCost.Decimal) < 0) {
		b.MaxCost = other.MaxCost
	}
	return b
}

// TokenLimit bounds [Tokens.Total].
type TokenLimit int64

// UnmarshalText refuses zero, which some would write for no limit and others for no spending.
func (l *TokenLimit) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil || n < 1 || n > 1e15 {
		return formatError("must be a whole number from 1 to 10^15, in digits alone, such as 500000")
	}
	*l = TokenLimit(n)
	return nil
}

// UnmarshalJSONFrom reads a number, quoted or not.
func (l *TokenLimit) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readLimit(dec, l) }

// CostLimit bounds [Spending.Cost], in the currency of the [Price].
type CostLimit struct{ Decimal }

// IsSet reports whether there is a limit.
func (l CostLimit) IsSet() bool { return l != CostLimit{} }

// UnmarshalText refuses zero, like that of [TokenLimit].
func (l *CostLimit) UnmarshalText(text []byte) error {
	amount, ok := parseMoney(string(text), 1e12)
	if !ok || amount.Sign() == 0 {
		return formatError("must be an amount above 0 and up to 10^12, " + moneyRule + ", such as 2.50")
	}
	l.Decimal = amount
	return nil
}

// UnmarshalJSONFrom reads a number, quoted or not.
func (l *CostLimit) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readLimit(dec, l) }

func readLimit(dec *jsontext.Decoder, limit encoding.TextUnmarshaler) error {
	token, err := dec.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	return limit.UnmarshalText([]byte(token.String()))
}

// Price is what a million tokens cost.
type Price struct{ Input, Output, Cached Decimal }

// UnmarshalText reads INPUT,OUTPUT[,CACHED]. Cached input costs as much as any other, unless it has a price of its own.
func (p *Price) UnmarshalText(text []byte) error {
	const malformed = formatError("must be INPUT,OUTPUT or INPUT,OUTPUT,CACHED: amounts from 0 to 10^9 for a million tokens, " + moneyRule + ", such as 1.25,10")
	parts := strings.Split(string(text), ",")
	if len(parts) == 2 {
		parts = append(parts, parts[0])
	}
	if len(parts) != 3 {
		return malformed
	}
	for i, amount := range []*Decimal{&p.Input, &p.Output, &p.Cached} {
		var ok bool
		if *amount, ok = parseMoney(parts[i], 1e9); !ok {
			return malformed
		}
	}
	if p.Cached.Cmp(p.Input) > 0 { // Price lists often have it in the middle.
		return formatError("is INPUT,OUTPUT,CACHED in that order, and CACHED cannot be above INPUT")
	}
	return nil
}

func (p Price) String() string {
	return p.Input.String() + "," + p.Output.String() + "," + p.Cached.String()
}

const moneyRule = "with no currency sign and at most 12 digits after the point"

// parseMoney bounds the digits, so that no sum or product of amounts is ever rounded.
func parseMoney(text string, most int64) (Decimal, bool) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, ".") {
		text = "0" + text
	}
	amount, err := ParseDecimal(text)
	exact := amount.Rat()
	whole := exact.Mul(exact, NewDecimal(1e12, 0).Rat()).IsInt()
	return shortest(amount.Rat()), err == nil && whole && amount.Sign() >= 0 && amount.Cmp(NewDecimal(most, 0)) <= 0
}
