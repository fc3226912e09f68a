package collect

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
)

// A package holds the content of a manifest's files, each after its length.
const (
	packageMagic       = "AWSCAP01"
	packageHeaderBytes = 12
	fileLengthBytes    = 8
)

func (l fileList) packageHeader() []byte { return header(packageMagic, int64(len(l))) }

func lengthPrefix(size int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(size)) }

func (f *file) packedBytes() int64 { return fileLengthBytes + f.ByteLength }

func (l fileList) packageBytes() int64 {
	total := int64(packageHeaderBytes)
	for _, f := range l {
		total += f.packedBytes()
	}
	return total
}

// unpack checks each file against a seed's package, and notes where it lies and
// what Git would call it.
func (l fileList) unpack(in *seedPart) error {
	if size := l.packageBytes(); size != in.left {
		return errRequest.because("the package has %d bytes, and its files need %d", in.left, size)
	}
	if err := expect(in, l.packageHeader(), "the package's header"); err != nil {
		return err
	}
	offset, content, blob := int64(packageHeaderBytes), newMeter(), newBlobMeter()
	for i := range l {
		f := &l[i]
		if err := expect(in, lengthPrefix(f.ByteLength), "a file's length in the package"); err != nil {
			return err
		}
		content.restart()
		blob.restartBlob(f.ByteLength)
		if err := in.hash(f.ByteLength, content, blob); err != nil {
			return err
		}
		if content.sum() != f.SHA256 {
			return errRequest.because("%.200q in the package does not match the manifest", f.Path)
		}
		f.blob, f.spool, f.offset = blob.blob(), in.spool, offset
		offset += f.packedBytes()
	}
	return nil
}

// pack returns the files' package.
func (l fileList) pack() io.Reader {
	return io.MultiReader(bytes.NewReader(l.packageHeader()), l.runs().reader())
}

// run is a stretch of a spool.
type run struct {
	spool          *os.File
	offset, length int64
}

type runs []run

// runs says where the package is, after its header. Neighbours in a spool make one
// run, which saves a system call a file.
func (l fileList) runs() runs {
	var all runs
	for i := 0; i < len(l); {
		r := run{spool: l[i].spool, offset: l[i].offset}
		for ; i < len(l) && l[i].spool == r.spool && l[i].offset == r.offset+r.length; i++ {
			r.length += l[i].packedBytes()
		}
		all = append(all, r)
	}
	return all
}

func (all runs) reader() io.Reader {
	readers := make([]io.Reader, len(all))
	for i, r := range all {
		readers[i] = io.NewSectionReader(r.spool, r.offset, r.length)
	}
	return io.MultiReader(readers...)
}
