package git

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"io"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing"
)

// ID names an object by the SHA-1 of its type, size and content.
type ID = plumbing.Hash

// object is a commit, a tree or a blob.
type object struct {
	kind plumbing.ObjectType
	data io.ReaderAt
	size int64
}

func inMemory(kind plumbing.ObjectType, content []byte) object {
	return object{kind, bytes.NewReader(content), int64(len(content))}
}

func (o object) content() io.Reader { return io.NewSectionReader(o.data, 0, o.size) }

// source holds objects.
type source interface{ object(ID) (object, error) }

// location is an object that has not been read yet.
type location struct {
	source
	id ID
}

// AppendBlobHeader appends what precedes a file of size bytes in the SHA-1 that names it.
func AppendBlobHeader(b []byte, size int64) []byte { return appendHeader(b, plumbing.BlobObject, size) }

func appendHeader(b []byte, kind plumbing.ObjectType, size int64) []byte {
	b = append(append(b, kind.String()...), ' ')
	return append(strconv.AppendInt(b, size, 10), 0)
}

// idOf does not look for forged collisions, which is slow.
// Git still hashes all of a bundle when it restores it, and all that a patch shows.
func idOf(kind plumbing.ObjectType, content []byte) ID {
	sum := sha1.New()
	sum.Write(appendHeader(nil, kind, int64(len(content))))
	sum.Write(content)
	return ID(sum.Sum(nil))
}

// writePack streams objects, one at a time. The pack lives for a moment only, so
// it is not compressed.
func writePack(w io.Writer, objects []location) error {
	sum := sha1.New()
	out := bufio.NewWriterSize(io.MultiWriter(w, sum), 64<<10)
	_, _ = out.Write(binary.BigEndian.AppendUint32([]byte(packMagic), uint32(len(objects)))) // Flush reports a failure
	stored, err := zlib.NewWriterLevel(out, zlib.NoCompression)
	if err != nil {
		return err
	}
	buf := make([]byte, 64<<10)
	for _, at := range objects {
		o, err := at.object(at.id)
		if err != nil {
			return err
		}
		// The type and the size's low four bits, then the rest of the size.
		_, _ = out.Write(binary.AppendUvarint(nil, uint64(o.size>>4<<7|int64(o.kind)<<4|o.size&0xf)))
		stored.Reset(out)
		_, err = io.CopyBuffer(stored, o.content(), buf)
		if err := errors.Join(err, stored.Close()); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}
