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

func (l fileList) packageBytes() int64 {
	total := int64(packageHeaderBytes)
	for _, f := range l {
		total += fileLengthBytes + f.ByteLength
	}
	return total
}

// unpack notes where each file lies in a seed's package, and compares it with its SHA-256.
func (l fileList) unpack(spool *os.File, size int64) error {
	if want := l.packageBytes(); want != size {
		return errRequest.because("the package has %d bytes, and its files need %d", size, want)
	}
	in := io.NewSectionReader(spool, 0, size)
	if err := expect(in, l.packageHeader(), "the package's header"); err != nil {
		return err
	}
	offset := int64(packageHeaderBytes)
	for i := range l {
		f := &l[i]
		if err := expect(in, lengthPrefix(f.ByteLength), "a file's length in the package"); err != nil {
			return err
		}
		f.spool, f.offset = spool, offset+fileLengthBytes
		offset = f.offset + f.ByteLength
		if sum, err := copyHashed(io.Discard, io.LimitReader(in, f.ByteLength)); err != nil {
			return err
		} else if sum != f.SHA256 {
			return errRequest.because("%.200q in the package does not match the manifest", f.Path)
		}
	}
	return nil
}

// pack returns the files' package.
func (l fileList) pack() io.Reader {
	parts := []io.Reader{bytes.NewReader(l.packageHeader())}
	for _, f := range l {
		parts = append(parts, bytes.NewReader(lengthPrefix(f.ByteLength)), f.content())
	}
	return io.MultiReader(parts...)
}
