package collect

import (
	"bufio"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// seedStream is read one part after another.
type seedStream struct {
	stdin  io.Reader
	work   *scratch
	whole  *meter
	buffer *bufio.Reader
}

func newSeedStream(stdin io.Reader, work *scratch) seedStream {
	return seedStream{stdin, work, newMeter(), bufio.NewReaderSize(nil, bufferBytes)}
}

// seedPart is what is left of a part. Whatever is taken from it goes into its
// spool, and into the hash of the whole seed.
type seedPart struct {
	seedStream
	name  string
	spool *os.File
	left  int64
}

func (s seedStream) openPart(name string, length int64) (*seedPart, error) {
	spool, err := s.work.spool(name)
	if err != nil {
		return nil, err
	}
	_ = unix.Fallocate(int(spool.Fd()), 0, 0, length) // only makes the writes cheaper
	s.buffer.Reset(io.TeeReader(io.LimitReader(s.stdin, length), spool))
	return &seedPart{s, name, spool, length}, nil
}

func (s seedStream) readPart(name string, length int64, sum *meter) (*os.File, error) {
	part, err := s.openPart(name, length)
	if err != nil {
		return nil, err
	}
	return part.spool, part.hash(length, sum)
}

func (p *seedPart) Read(into []byte) (int, error) {
	n, err := p.buffer.Read(into)
	p.left -= int64(n)
	_, _ = p.whole.Write(into[:n])
	return n, err
}

// hash takes the next length bytes into sums.
func (p *seedPart) hash(length int64, sums ...*meter) error {
	all := append(append(make(meters, 0, 3), p.whole), sums...) // of a fixed size, to stay off the heap
	for length > 0 {
		// Take what is buffered, and read more only when that is nothing.
		chunk, err := p.buffer.Peek(int(min(length, int64(max(p.buffer.Buffered(), 1)))))
		if errors.Is(err, io.EOF) {
			return errRequest.because("the seed ends inside its %s", p.name)
		} else if err != nil {
			return err
		}
		_, _ = all.Write(chunk)
		_, _ = p.buffer.Discard(len(chunk))
		length, p.left = length-int64(len(chunk)), p.left-int64(len(chunk))
	}
	return nil
}
