package cache

import (
	"errors"
	"fmt"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

// ErrTooLarge means that the log has outgrown the cache.
var ErrTooLarge = errors.New("the log is too large to cache")

// Object is one write to Events, of at most MaxObjectBytes.
type Object struct {
	ID    wire.UUID
	Bytes []byte
}

// Chain is what has been stored of a log. It is immutable, holds less than
// 1 MiB however long the log is, and its zero value is the empty log.
type Chain struct{ pieces []piece }

type piece struct {
	reference
	// frames are kept until the piece is sealed, for merging.
	frames []byte
}

// scheme says when pieces are merged. A reader does not need to know it.
type scheme struct {
	// fanIn pieces of one level become one piece of the next.
	fanIn int
	// Merged frames are compressed anew up to recompressBytes of log, where
	// that gains much and costs little. Longer ones are only joined.
	recompressBytes int
	// Once the open pieces hold sealBytes, they are merged for the last time,
	// and cut into pieces of at most pieceBytes.
	sealBytes, pieceBytes int
}

var standard = scheme{fanIn: 8, recompressBytes: 512 << 10, sealBytes: 768 << 10, pieceBytes: MaxObjectBytes - manifestRoom}

// Len is the length of the stored log.
func (c Chain) Len() int {
	total := 0
	for _, p := range c.pieces {
		total += int(p.Extent.LogBytes)
	}
	return total
}

// Append returns the objects that store delta, which may be empty, after the
// chain's log, as of the turn covers (the zero UUID for none). Object n has the
// ID id(n), which must be new; the first is the head. They may be written in
// any order. Use next once all are stored; if one fails, keep this chain and
// append the same bytes, and any later ones, under other IDs.
func (c Chain) Append(delta []byte, covers wire.UUID, id func(part int) wire.UUID) (next Chain, objects []Object, err error) {
	return standard.append(c, delta, covers, id)
}

func (s scheme) append(c Chain, delta []byte, covers wire.UUID, id func(int) wire.UUID) (Chain, []Object, error) {
	if total := c.Len() + len(delta); total > MaxLogBytes {
		return Chain{}, nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, total, MaxLogBytes)
	}
	last := piece{reference{Extent: extent{LogBytes: uint32(len(delta))}}, compress(delta)}
	pieces, last, err := s.merge(c.pieces, last)
	if err != nil {
		return Chain{}, nil, fmt.Errorf("merge the log's increments: %w", err)
	}
	pieces = slices.Clone(pieces)
	head := object{id: id(0), manifest: manifest{Covers: covers, Own: last.Extent}, frames: last.frames}
	head.head = head.id
	objects := make([]Object, 1)
	for ; len(head.frames) > s.pieceBytes; head.frames = head.frames[s.pieceBytes:] {
		part := object{id: id(len(objects)), head: head.id, frames: head.frames[:s.pieceBytes]}
		objects = append(objects, part.encode())
		pieces = append(pieces, piece{reference: reference{part.id, part.digest, extent{Level: sealed}}})
	}
	if len(pieces) >= maxPieces {
		return Chain{}, nil, fmt.Errorf("%w: it needs more than %d objects", ErrTooLarge, maxPieces)
	}
	for _, p := range pieces {
		head.earlier = append(head.earlier, p.reference)
	}
	objects[0] = head.encode()
	return chainOf(append(pieces, head.ownPiece())), objects, nil
}

// ownPiece is the piece that a head carries.
func (o *object) ownPiece() piece { return piece{reference{o.id, o.digest, o.manifest.Own}, o.frames} }

// chainOf takes over pieces, and lets go of what no later head needs.
func chainOf(pieces []piece) Chain {
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return p.Extent == extent{} })
	for i := range pieces {
		if pieces[i].Extent.Level == sealed {
			pieces[i].frames = nil
		}
	}
	return Chain{pieces}
}

// merge folds into last the pieces that are due, and returns the others.
func (s scheme) merge(pieces []piece, last piece) (kept []piece, merged piece, err error) {
	firstOpen, openBytes := len(pieces), len(last.frames)
	for firstOpen > 0 && pieces[firstOpen-1].Extent.Level != sealed {
		firstOpen--
		openBytes += len(pieces[firstOpen].frames)
	}
	if openBytes >= s.sealBytes {
		return pieces[:firstOpen], join(pieces[firstOpen:], last, sealed), nil
	}
	// Levels never rise along the open pieces, so this counts like an odometer.
	level, first := last.Extent.Level, len(pieces)
	for first-firstOpen >= s.fanIn-1 && pieces[first-(s.fanIn-1)].Extent.Level == level {
		level, first = level+1, first-(s.fanIn-1)
	}
	if first == len(pieces) {
		return pieces, last, nil
	}
	merged = join(pieces[first:], last, level)
	if size := int(merged.Extent.LogBytes); size <= s.recompressBytes {
		log, err := decompress(merged.frames, size)
		if err != nil {
			return nil, piece{}, err
		}
		merged.frames = compress(log)
	}
	return pieces[:first], merged, nil
}

func join(pieces []piece, last piece, level uint8) piece {
	all := append(slices.Clip(pieces), last)
	joined := piece{frames: concat(all)}
	joined.Extent = extent{level, uint32(Chain{all}.Len())}
	return joined
}

func concat(pieces []piece) []byte {
	frames := make([][]byte, len(pieces))
	for i, p := range pieces {
		frames[i] = p.frames
	}
	return slices.Concat(frames...)
}
