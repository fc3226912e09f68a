package collect

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	seedMagic          = "AWSEED02"
	seedHeaderBytes    = 20
	packageMagic       = "AWSCAP01"
	packageHeaderBytes = 12
	fileLengthBytes    = 8
	bufferBytes        = 64 << 10
)

// mode is a file's mode as Git writes it.
type mode string

const (
	modePlain      mode = "100644"
	modeExecutable mode = "100755"
)

// manifest lists the files of a tree, in the order of its package.
type manifest struct {
	ContractVersion        int      `json:"contractVersion"`
	WorkspaceID            string   `json:"workspaceId"`
	RunID                  string   `json:"runId"`
	RepositoryID           string   `json:"repositoryId"`
	ResourceGeneration     int64    `json:"resourceGeneration"`
	WorkspaceIncarnationID string   `json:"workspaceIncarnationId"`
	BranchName             string   `json:"branchName"`
	BaseSHA                string   `json:"baseSha"`
	OutputTreeSHA          string   `json:"outputTreeSha"`
	Files                  fileList `json:"files"`
}

type file struct {
	Path       string    `json:"path"`
	Mode       mode      `json:"mode"`
	SHA256     wire.Hash `json:"sha256"`
	ByteLength int64     `json:"byteLength"`

	// The content stays on disk, in a private spool.
	spool  io.ReaderAt
	offset int64
}

func (f file) content() io.Reader { return io.NewSectionReader(f.spool, f.offset, f.ByteLength) }

type fileList []file

// UnmarshalJSONFrom stops at the limit rather than holding a longer list first.
func (l *fileList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return errors.New("files must be an array")
	}
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != ']' {
		if len(*l) == maxFiles {
			return fmt.Errorf("more than %d files", maxFiles)
		}
		var f file
		err = json.UnmarshalDecode(dec, &f)
		*l = append(*l, f)
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

// seed is the verified input of prepare and capture.
type seed struct {
	manifest
	// dir is the private folder that it was spooled to.
	dir    string
	bundle string
	spool  *os.File
}

func (s *seed) close() { _ = s.spool.Close() }

// readSeed spools the seed into dir and compares it with its pins. It does not
// read on to the end of stdin, which a Kubernetes exec stream may never signal.
func readSeed(stdin io.Reader, src source, dir string) (*seed, error) {
	whole := newMeter()
	in := io.TeeReader(stdin, whole)
	want := header(seedMagic, src.BaselineManifestByteLength, src.BundleByteLength, src.packageBytes())
	if err := expect(in, want, "the seed's header"); err != nil {
		return nil, err
	}
	manifestPath, bundlePath, packagePath := filepath.Join(dir, "manifest"), filepath.Join(dir, "bundle"), filepath.Join(dir, "package")
	manifestSum, bundleSum := newMeter(), newMeter()
	if err := errors.Join(
		spoolPart(manifestPath, io.TeeReader(in, manifestSum), src.BaselineManifestByteLength),
		spoolPart(bundlePath, io.TeeReader(in, bundleSum), src.BundleByteLength),
		spoolPart(packagePath, in, src.packageBytes()),
	); err != nil {
		return nil, err
	}
	if err := errors.Join(
		need(whole.sum() == src.SeedSHA256, "the seed does not match seedSha256"),
		need(manifestSum.sum() == src.BaselineManifestSHA256, "the manifest does not match baselineManifestSha256"),
		need(bundleSum.sum() == src.BundleSHA256, "the bundle does not match bundleSha256"),
	); err != nil {
		return nil, errRequest.because("%w", err)
	}

	m, err := readManifest(manifestPath, src)
	if err != nil {
		return nil, err
	}
	spool, err := os.Open(packagePath)
	if err != nil {
		return nil, err
	}
	if err := m.Files.locate(spool, src.packageBytes()); err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	return &seed{m, dir, bundlePath, spool}, nil
}

// header is a magic string followed by big-endian 32-bit numbers.
func header(magic string, numbers ...int64) []byte {
	b := []byte(magic)
	for _, n := range numbers {
		b = binary.BigEndian.AppendUint32(b, uint32(n))
	}
	return b
}

func lengthPrefix(f file) []byte { return binary.BigEndian.AppendUint64(nil, uint64(f.ByteLength)) }

func expect(in io.Reader, want []byte, what string) error {
	got := make([]byte, len(want))
	if n, err := io.ReadFull(in, got); err != nil || string(got) != string(want) {
		return errRequest.because("%s is %q, want %q", what, got[:n], want)
	}
	return nil
}

func spoolPart(path string, in io.Reader, length int64) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	if _, err = io.CopyN(out, in, length); errors.Is(err, io.EOF) {
		err = errRequest.because("the seed ends inside its %s", filepath.Base(path))
	}
	return errors.Join(err, out.Close())
}

func readManifest(path string, src source) (manifest, error) {
	var m manifest
	in, err := os.Open(path)
	if err != nil {
		return m, err
	}
	defer func() { _ = in.Close() }()
	if err = json.UnmarshalRead(in, &m, json.RejectUnknownMembers(true)); err == nil {
		err = m.validate(src)
	}
	if err != nil {
		return m, errRequest.because("the seed's manifest: %w", err)
	}
	return m, nil
}

func (m manifest) validate(src source) error {
	seen := make(map[string]bool, len(m.Files))
	var total int64
	for _, f := range m.Files {
		switch total += f.ByteLength; {
		case !isSourcePath(f.Path) || seen[f.Path]:
			return fmt.Errorf("%.200q is repeated, or is no path of a tracked file", f.Path)
		case f.Mode != modePlain && f.Mode != modeExecutable:
			return fmt.Errorf("%.200q has mode %.20q, which is not a regular file's", f.Path, f.Mode)
		case f.ByteLength < 0 || f.ByteLength > maxFileBytes || total > maxTotalBytes:
			return fmt.Errorf("%.200q is over the limit of %d bytes a file or %d in all", f.Path, maxFileBytes, maxTotalBytes)
		}
		seen[f.Path] = true
	}
	return errors.Join(
		need(m.ContractVersion == workspaceContract, "contractVersion must be %d", workspaceContract),
		need(m.WorkspaceID == src.WorkspaceID && m.WorkspaceIncarnationID == src.WorkspaceIncarnationID && m.RunID == src.Identity.RunID,
			"its workspace or run is not the source's"),
		need(m.BranchName == src.BranchName && m.BaseSHA == src.BaseSHA && m.OutputTreeSHA == src.BaselineTreeSHA,
			"its branch, base or tree is not the source's"),
	)
}

// locate finds each file's content in a package, and checks it.
func (l fileList) locate(spool *os.File, size int64) error {
	in := bufio.NewReaderSize(spool, bufferBytes)
	if err := expect(in, header(packageMagic, int64(len(l))), "the package's header"); err != nil {
		return err
	}
	buf := make([]byte, bufferBytes)
	offset := int64(packageHeaderBytes)
	for i, f := range l {
		prefix := lengthPrefix(f)
		if err := expect(in, prefix, "a file's length in the package"); err != nil {
			return err
		}
		content := newMeter()
		if _, err := io.CopyBuffer(content, io.LimitReader(in, f.ByteLength), buf); err != nil {
			return err
		}
		if content.sum() != f.SHA256 {
			return errRequest.because("%.200q in the package does not match the manifest", f.Path)
		}
		l[i].spool, l[i].offset = spool, offset+int64(len(prefix))
		offset = l[i].offset + f.ByteLength
	}
	if offset != size {
		return errRequest.because("the package has %d bytes, and its files need %d", size, offset)
	}
	return nil
}

// writeAll writes each file's content after its prefix.
func (l fileList) writeAll(w io.Writer, prefix func(file) []byte) error {
	out := bufio.NewWriterSize(struct{ io.Writer }{w}, bufferBytes) // hide ReadFrom, which would bypass the buffer
	for _, f := range l {
		if _, err := out.Write(prefix(f)); err != nil {
			return err
		}
		if _, err := out.ReadFrom(f.content()); err != nil {
			return err
		}
	}
	return out.Flush()
}

// meter hashes and counts what is written to it.
type meter struct {
	hash  hash.Hash
	bytes int64
}

func newMeter() *meter { return &meter{hash: sha256.New()} }

func (m *meter) Write(p []byte) (int, error) {
	m.bytes += int64(len(p))
	return m.hash.Write(p)
}

func (m *meter) sum() wire.Hash { return wire.Hash(hex.EncodeToString(m.hash.Sum(nil))) }
