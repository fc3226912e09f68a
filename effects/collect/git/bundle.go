package git

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// Version 2 of the pack and index formats; see gitformat-pack(5).
const (
	packMagic         = "PACK\x00\x00\x00\x02"
	indexHeaderBytes  = 8 + 256*4
	indexEntryBytes   = idBytes + 4 + 4 // in three tables: IDs, checksums, offsets
	indexTrailerBytes = 2 * idBytes
	idBytes           = int64(len(ID{}))
)

// Bounds on reading a bundle in this process. Past one, Git unpacks it instead.
const (
	maxIndexBytes  = 256 << 20
	maxObjectBytes = 4 << 20
	// maxReadBytes bounds the time, as an index may name a chain of deltas that never ends.
	maxReadBytes = 512 << 20
	// minReadBytes is the least that one entry of the pack counts for.
	minReadBytes = 4 << 10
	// maxChainBytes bounds the deltas that wait in memory for their base.
	maxChainBytes = 4 << 20
)

var errTooLarge = errors.New("too large to read without Git")

// IndexCopier returns a private copy of a file of at most maxBytes, from a
// repository that was restored from the bundle. The path is relative to its top.
type IndexCopier func(path string, maxBytes int64) (io.ReaderAt, error)

// indexedBundle reads single objects out of a bundle, with the index that Git made
// when it last unpacked the same bundle. Making one takes as long as the whole
// history, however little has changed.
//
// The index is not trusted. It only says where in the bundle to look, and what is
// found there must hash to the ID that was asked for.
type indexedBundle struct {
	pack    *packfile.Scanner
	index   io.ReaderAt
	objects int64
	budget  int64
}

func openIndexed(bundle *io.SectionReader, copyIndex IndexCopier) (*indexedBundle, error) {
	pack, err := packOf(bundle)
	if err != nil {
		return nil, err
	}
	var checksum ID
	if _, err := pack.ReadAt(checksum[:], pack.Size()-idBytes); err != nil {
		return nil, err
	}
	b := &indexedBundle{pack: packfile.NewScanner(pack), budget: maxReadBytes}
	_, objects, err := b.pack.Header()
	if err != nil {
		return nil, err
	}
	b.objects = int64(objects)
	size := indexHeaderBytes + b.objects*indexEntryBytes + indexTrailerBytes
	b.index, err = copyIndex(fmt.Sprintf(".git/objects/pack/pack-%s.idx", checksum), min(size, maxIndexBytes))
	return b, err
}

// packOf skips a bundle's list of references, which ends with an empty line.
func packOf(bundle *io.SectionReader) (*io.SectionReader, error) {
	lines := bufio.NewReader(io.NewSectionReader(bundle, 0, bundle.Size()))
	for start := int64(0); ; {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return nil, err
		}
		if start += int64(len(line)); len(line) == 1 {
			return io.NewSectionReader(bundle, start, bundle.Size()-start), nil
		}
	}
}

func (b *indexedBundle) object(id ID) (object, error) {
	kind, content, err := b.resolve(id)
	if err == nil && idOf(kind, content) != id {
		err = errors.New("the index points at another object")
	}
	if err != nil {
		return object{}, fmt.Errorf("object %s: %w", id, err)
	}
	return inMemory(kind, content), nil
}

// find searches the index where it lies, so a long history takes no memory.
func (b *indexedBundle) find(id ID) (int64, error) {
	i, found := sort.Find(int(b.objects), func(i int) int {
		var listed ID
		_, _ = b.index.ReadAt(listed[:], indexHeaderBytes+int64(i)*idBytes) // what cannot be read matches nothing
		return bytes.Compare(id[:], listed[:])
	})
	if !found {
		return 0, plumbing.ErrObjectNotFound
	}
	var offset [4]byte
	_, err := b.index.ReadAt(offset[:], indexHeaderBytes+b.objects*(idBytes+4)+int64(i)*4)
	return int64(binary.BigEndian.Uint32(offset[:])), err
}

// resolve follows an object's deltas down to their base, and applies them.
func (b *indexedBundle) resolve(id ID) (plumbing.ObjectType, []byte, error) {
	var deltas [][]byte
	var waiting int
	offset, err := b.find(id)
	for err == nil {
		var header *packfile.ObjectHeader
		var content []byte
		if header, content, err = b.inflate(offset); err != nil {
			break
		}
		switch header.Type {
		case plumbing.OFSDeltaObject:
			offset = header.OffsetReference
		case plumbing.REFDeltaObject:
			offset, err = b.find(header.Reference)
		default:
			content, err = b.apply(content, deltas)
			return header.Type, content, err
		}
		deltas = append(deltas, content)
		if waiting += len(content); waiting > maxChainBytes {
			err = errTooLarge
		}
	}
	return plumbing.InvalidObject, nil, err
}

func (b *indexedBundle) inflate(offset int64) (*packfile.ObjectHeader, []byte, error) {
	header, err := b.pack.SeekObjectHeader(offset)
	if err != nil {
		return nil, nil, err
	}
	if err := b.spend(uint64(header.Length)); err != nil {
		return nil, nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, header.Length))
	_, _, err = b.pack.NextObject(content)
	return header, content.Bytes(), err
}

// apply takes deltas from the last to the first.
func (b *indexedBundle) apply(content []byte, deltas [][]byte) ([]byte, error) {
	for _, delta := range slices.Backward(deltas) {
		// A delta starts with the sizes of its base and of its result.
		_, skip := binary.Uvarint(delta)
		size, read := binary.Uvarint(delta[max(skip, 0):])
		if skip <= 0 || read <= 0 {
			return nil, packfile.ErrInvalidDelta
		}
		err := b.spend(size)
		if err != nil {
			return nil, err
		}
		if content, err = packfile.PatchDelta(content, delta); err != nil {
			return nil, err
		}
	}
	return content, nil
}

func (b *indexedBundle) spend(size uint64) error {
	if size > maxObjectBytes || b.budget <= 0 {
		return errTooLarge
	}
	b.budget -= max(int64(size), minReadBytes)
	return nil
}
