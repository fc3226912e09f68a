package collect

import (
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects/workspace/tree"
	"github.com/agenthost/agenthost/spec/wire"
)

const maxReceiptBytes = 64 << 10

// collector says who made an observation.
type collector struct {
	PodUID    string `json:"collectorPodUid"`
	Container string `json:"collectorContainerName"`
}

// observation is what was found at an output's path.
type observation struct {
	output
	Exists         bool       `json:"exists"`
	CapturedBytes  int64      `json:"capturedBytes"`
	CapturedSHA256 *wire.Hash `json:"capturedSha256"`
}

// evidence is an observation as a receipt lists it.
type evidence struct {
	collector
	observation
}

func hashOf(content tree.Content) wire.Hash { return wire.Hash(hex.EncodeToString(content.SHA256[:])) }

func encodeReceipt[T any](receipt T) ([]byte, error) {
	text, err := encode(receipt)
	if len(text) > maxReceiptBytes {
		return nil, errReceipt.because("the receipt has %d bytes, and the limit is %d", len(text), maxReceiptBytes)
	}
	return text, err
}

func printLine(w io.Writer, text []byte) error {
	_, err := fmt.Fprintf(w, "%s\n", text)
	return err
}

// respelt finds, in compact JSON, the escapes and whatever .NET would escape.
var respelt = regexp.MustCompile("\\\\u....|\\\\.|[&'+<>`]|[^ -~]")

// encode writes JSON as upstream's serializer does. Environment computes hashes
// of these bytes for itself.
func encode[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value)
	return respelt.ReplaceAllFunc(text, func(match []byte) (escaped []byte) {
		switch found := string(match); {
		case found == `\"`:
			return []byte(`\u0022`)
		case strings.HasPrefix(found, `\`):
			return []byte(found[:2] + strings.ToUpper(found[2:]))
		default:
			for _, unit := range utf16.Encode([]rune(found)) {
				escaped = fmt.Appendf(escaped, `\u%04X`, unit)
			}
			return escaped
		}
	}), err
}
