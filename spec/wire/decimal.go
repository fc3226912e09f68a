package wire

import (
	"cmp"
	"math/big"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Decimal is an exact number that keeps its spelling, since 1.5 and 1.50 hash
// differently. The operator == compares spellings, [Decimal.Cmp] values. The
// zero value is 0.
type Decimal struct {
	text string // "" for 0, so that == holds between the zero value and a parsed 0
}

// maxScale is the most fraction digits that a .NET decimal has.
const maxScale = 28

// The bounds keep arithmetic on a hostile number cheap.
var decimalSyntax = regexp.MustCompile(`^-?(0|[1-9][0-9]{0,28})(\.[0-9]{1,28})?([eE][+-]?[0-9]{1,2})?$`)

// ParseDecimal reads a JSON number with at most 29 digits before the point and 28 after it.
func ParseDecimal(text string) (Decimal, error) {
	if !decimalSyntax.MatchString(text) {
		return Decimal{}, formatError("must be a decimal number such as 1.50")
	}
	return spelled(text), nil
}

// NewDecimal returns units × 10^-scale in its shortest spelling: NewDecimal(1500, 3) is 1.5.
func NewDecimal(units int64, scale uint) Decimal {
	divisor := new(big.Int).Exp(big.NewInt(10), new(big.Int).SetUint64(uint64(scale)), nil)
	return shortest(new(big.Rat).SetFrac(big.NewInt(units), divisor))
}

func spelled(text string) Decimal {
	if text == "0" {
		return Decimal{}
	}
	return Decimal{text}
}

func shortest(r *big.Rat) Decimal {
	return spelled(strings.TrimSuffix(strings.TrimRight(r.FloatString(maxScale), "0"), "."))
}

// String returns the number as it was spelled.
func (d Decimal) String() string { return cmp.Or(d.text, "0") }

// Rat returns the exact value.
func (d Decimal) Rat() *big.Rat {
	r, _ := new(big.Rat).SetString(d.String()) // every constructor checks the syntax
	return r
}

// Sign returns -1, 0 or +1.
func (d Decimal) Sign() int { return d.Rat().Sign() }

// Cmp returns -1, 0 or +1 as d is less than, equal to or greater than other.
func (d Decimal) Cmp(other Decimal) int { return d.Rat().Cmp(other.Rat()) }

// Add returns the sum in its shortest spelling.
func (d Decimal) Add(other Decimal) Decimal {
	sum := d.Rat()
	return shortest(sum.Add(sum, other.Rat()))
}

// Mul returns the product in its shortest spelling, rounded to 28 digits after the point.
func (d Decimal) Mul(other Decimal) Decimal {
	product := d.Rat()
	return shortest(product.Mul(product, other.Rat()))
}

// MarshalJSON writes the number as it was spelled.
func (d Decimal) MarshalJSON() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalJSONFrom reads a number, quoted or not.
func (d *Decimal) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	return d.UnmarshalText([]byte(token.String()))
}

// UnmarshalText reads a number from a flag or a setting.
func (d *Decimal) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDecimal(string(text))
	return err
}
