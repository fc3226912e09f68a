package collect

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"

	"github.com/agenthost/agenthost/spec/wire"
)

func hashOf(sum []byte) wire.Hash { return wire.Hash(hex.EncodeToString(sum)) }

// copyHashed is [io.Copy] that returns the SHA-256 of what it copied.
func copyHashed(w io.Writer, r io.Reader) (wire.Hash, error) {
	sum := sha256.New()
	_, err := io.Copy(io.MultiWriter(w, sum), r)
	return hashOf(sum.Sum(nil)), err
}

// header is a magic string followed by big-endian 32-bit numbers.
func header(magic string, numbers ...int64) []byte {
	b := []byte(magic)
	for _, n := range numbers {
		b = binary.BigEndian.AppendUint32(b, uint32(n))
	}
	return b
}

func expect(in io.Reader, want []byte, what string) error {
	got := make([]byte, len(want))
	n, err := io.ReadFull(in, got)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	if !bytes.Equal(got[:n], want) {
		return errRequest.because("%s is %q, want %q", what, got[:n], want)
	}
	return nil
}
