package collect

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"

	"github.com/agenthost/agenthost/effects/collect/git"
	"github.com/agenthost/agenthost/spec/wire"
)

// meter hashes and counts what is written to it.
type meter struct {
	hash  hash.Hash
	bytes int64
	// scratch saves an allocation for each of ten thousand files.
	scratch [sha256.Size]byte
}

func newMeter() *meter { return &meter{hash: sha256.New()} }

// newBlobMeter computes the IDs that Git gives to files. Each starts with restartBlob.
func newBlobMeter() *meter { return &meter{hash: sha1.New()} }

func (m *meter) restart() {
	m.hash.Reset()
	m.bytes = 0
}

func (m *meter) restartBlob(size int64) {
	m.restart()
	_, _ = m.Write(git.AppendBlobHeader(m.scratch[:0], size)) // a hash never fails
}

func (m *meter) Write(p []byte) (int, error) {
	m.bytes += int64(len(p))
	return m.hash.Write(p)
}

func (m *meter) sum() wire.Hash { return hashOf([sha256.Size]byte(m.hash.Sum(m.scratch[:0]))) }

func hashOf(sum [sha256.Size]byte) wire.Hash {
	var text [2 * sha256.Size]byte
	return wire.Hash(hex.AppendEncode(text[:0], sum[:]))
}

func (m *meter) blob() git.ID { return git.ID(m.hash.Sum(m.scratch[:0])) }

func hashAll(r io.Reader) (wire.Hash, int64, error) {
	m := newMeter()
	size, err := pump(m, r)
	return m.sum(), size, err
}

// meters hashes the same bytes into several sums.
type meters []*meter

// Write takes turns, two blocks at a time. Each round of a hash waits for the one
// before it, and the processor fills that wait with the rounds of the next meter.
// That saves a quarter of the time, if every turn ends on a block of its own hash.
func (ms meters) Write(p []byte) (int, error) {
	const block, turn = sha256.BlockSize, 2 * sha256.BlockSize
	for start := 0; start < len(p)+block; start += turn {
		for _, m := range ms {
			lag := int(m.bytes % block)
			if from := max(start-lag, 0); from < len(p) {
				m.hash.Write(p[from:min(start+turn-lag, len(p))])
			}
		}
	}
	for _, m := range ms {
		m.bytes += int64(len(p))
	}
	return len(p), nil
}
