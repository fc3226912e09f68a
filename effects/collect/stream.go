package collect

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// bufferBytes is small enough to stay in a core's cache between copy and hash.
const bufferBytes = 256 << 10

// pump is [io.Copy] with a buffer of bufferBytes, which neither side can bypass.
func pump(w io.Writer, r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, make([]byte, bufferBytes))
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
