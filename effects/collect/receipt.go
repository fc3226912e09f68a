package collect

import (
	"fmt"
	"io"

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

func encodeReceipt[T any](receipt T) ([]byte, error) {
	text := wire.EncodeAsUpstream(receipt)
	if len(text) > maxReceiptBytes {
		return nil, errReceipt.because("the receipt has %d bytes, and the limit is %d", len(text), maxReceiptBytes)
	}
	return text, nil
}

func printLine(w io.Writer, text []byte) error {
	_, err := fmt.Fprintf(w, "%s\n", text)
	return err
}
