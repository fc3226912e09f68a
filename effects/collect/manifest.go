package collect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/effects/collect/git"
	"github.com/agenthost/agenthost/effects/workspace"
	"github.com/agenthost/agenthost/spec/wire"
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
	Mode       git.Mode  `json:"mode"`
	SHA256     wire.Hash `json:"sha256"`
	ByteLength int64     `json:"byteLength"`

	// The content stays on disk, in a private spool.
	spool  *os.File
	offset int64
}

func (f file) content() *io.SectionReader {
	return io.NewSectionReader(f.spool, f.offset, f.ByteLength)
}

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
		*l = append(*l, file{})
		err = json.UnmarshalDecode(dec, &(*l)[len(*l)-1])
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

// addTree stores the files in repo, and returns their tree's ID.
func (l fileList) addTree(ctx context.Context, repo git.Repository) (string, error) {
	files := make([]git.File, len(l))
	for i, f := range l {
		files[i] = git.File{Path: f.Path, Mode: f.Mode, Content: f.content()}
	}
	return repo.AddTree(ctx, files)
}

// fitOneTree refuses what Git would silently make fit, and more directories than a capture walks.
func (l fileList) fitOneTree() error {
	dirs := map[string]bool{}
	for _, f := range l {
		for dir := f.Path; strings.Contains(dir, "/"); {
			if dir = dir[:strings.LastIndex(dir, "/")]; dirs[dir] {
				break
			}
			dirs[dir] = true
		}
		if len(l)+len(dirs) > maxEntries {
			return fmt.Errorf("there are more than %d files and directories", maxEntries)
		}
	}
	if i := slices.IndexFunc(l, func(f file) bool { return dirs[f.Path] }); i >= 0 {
		return fmt.Errorf("%.200q is both a file and a directory", l[i].Path)
	}
	return nil
}

func readManifest(in io.Reader, src source) (manifest, error) {
	var m manifest
	err := json.UnmarshalRead(in, &m, json.RejectUnknownMembers(true))
	if err == nil {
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
		case len(f.Path) > workspace.MaxPathBytes || strings.Count(f.Path, "/") > workspace.MaxDepth:
			return fmt.Errorf("%.200q is over the limit of %d levels or %d bytes in a path", f.Path, workspace.MaxDepth, workspace.MaxPathBytes)
		case f.Mode != git.Plain && f.Mode != git.Executable:
			return fmt.Errorf("%.200q has mode %.20q, which is not a regular file's", f.Path, f.Mode)
		case f.ByteLength < 0 || f.ByteLength > maxFileBytes || total > maxTotalBytes:
			return fmt.Errorf("%.200q is over the limit of %d bytes a file or %d in all", f.Path, maxFileBytes, maxTotalBytes)
		}
		seen[f.Path] = true
	}
	return errors.Join(
		m.Files.fitOneTree(),
		need(m.ContractVersion == workspaceContract, "contractVersion must be %d", workspaceContract),
		need(m.WorkspaceID == src.WorkspaceID && m.WorkspaceIncarnationID == src.WorkspaceIncarnationID && m.RunID == src.Identity.RunID,
			"its workspace or run is not the source's"),
		need(m.BranchName == src.BranchName && m.BaseSHA == src.BaseSHA && m.OutputTreeSHA == src.BaselineTreeSHA,
			"its branch, base or tree is not the source's"),
	)
}
