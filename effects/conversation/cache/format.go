// Package cache is the format in which the runtime's append-only log is stored
// in Events, as compressed increments. It does no I/O of its own.
//
// The log is a sequence of zstd frames, cut into pieces of one object each.
// Every write has one head, which lists the earlier pieces and carries the last.
// In format 1, with big-endian numbers, an object is:
//
//	"AHLC" | version (1) | ID of its head (16) | manifest | frames | SHA-256 of all before (32)
//
// Only a head, which names itself, has a manifest:
//
//	turn covered (16) | own level (1) and log bytes (4) | count (2) | count × piece
//	piece: ID (16) | SHA-256 (32) | level (1) | log bytes (4)
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// MaxObjectBytes is the most that Events stores under one ID.
	MaxObjectBytes = 1 << 20
	// MaxLogBytes bounds a log, and so what Load decompresses.
	MaxLogBytes = 256 << 20

	// maxPieces is more than an incompressible log of MaxLogBytes needs, and
	// few enough for the manifest to fit in manifestRoom.
	maxPieces    = 1024
	manifestRoom = 64 << 10

	version = 1
)

var magic = [4]byte{'A', 'H', 'L', 'C'}

type digest = [sha256.Size]byte

type header struct {
	Magic   [4]byte
	Version uint8
	Head    wire.UUID
}

// extent places a piece in the merging scheme.
type extent struct {
	// Level counts the merges behind the piece, or is sealed.
	Level uint8
	// LogBytes is the length of what it decompresses to. Where frames are cut
	// across pieces, the last has the count for all of them.
	LogBytes uint32
}

// sealed is the level of a piece that is never merged again.
const sealed = 0xff

// reference is a manifest's entry for one piece.
type reference struct {
	ID     wire.UUID
	Digest digest
	Extent extent
}

type manifest struct {
	Covers wire.UUID
	Own    extent
	Count  uint16
}

// object is the decoded form of an Object. Only a head has a manifest and earlier pieces.
type object struct {
	id, head wire.UUID
	manifest manifest
	earlier  []reference
	frames   []byte
	digest   digest
}

func (o *object) isHead() bool { return o.id == o.head }

// encode also sets the digest.
func (o *object) encode() Object {
	data := appendFixed(nil, header{magic, version, o.head})
	if o.isHead() {
		o.manifest.Count = uint16(len(o.earlier))
		data = appendFixed(appendFixed(data, o.manifest), o.earlier)
	}
	data = append(slices.Grow(data, len(o.frames)+sha256.Size), o.frames...)
	o.digest = sha256.Sum256(data)
	return Object{ID: o.id, Bytes: append(data, o.digest[:]...)}
}

func appendFixed[T header | manifest | []reference](data []byte, value T) []byte {
	data, _ = binary.Append(data, binary.BigEndian, value) // It fails only for types of no fixed size.
	return data
}

func decode(id wire.UUID, data []byte) (*object, error) {
	var h header
	start, err := binary.Decode(data, binary.BigEndian, &h)
	end := len(data) - sha256.Size
	switch {
	case err != nil || h.Magic != magic:
		return nil, errors.New("it is not cache material")
	case h.Version != version:
		return nil, fmt.Errorf("it is in format %d, and this host reads format %d", h.Version, version)
	case end < start || len(data) > MaxObjectBytes:
		return nil, fmt.Errorf("it cannot be %d bytes long", len(data))
	case sha256.Sum256(data[:end]) != digest(data[end:]):
		return nil, errors.New("its checksum does not match")
	}
	o := &object{id: id, head: h.Head, digest: digest(data[end:])}
	body := bytes.NewBuffer(data[start:end])
	if o.isHead() {
		if binary.Read(body, binary.BigEndian, &o.manifest) != nil || o.manifest.Count >= maxPieces {
			return nil, errors.New("its manifest is malformed")
		}
		o.earlier = make([]reference, o.manifest.Count)
		if binary.Read(body, binary.BigEndian, o.earlier) != nil {
			return nil, errors.New("its manifest is cut short")
		}
	}
	o.frames = body.Bytes()
	return o, nil
}
