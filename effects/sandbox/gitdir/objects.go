package gitdir

import (
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// objectFormat is the hash by which a repository names objects.
type objectFormat struct {
	name    string
	size    int
	newHash func() hash.Hash
}

var (
	sha256Setting = regexp.MustCompile(`(?im)^\s*objectformat\s*=\s*sha256`)
	packFile      = regexp.MustCompile(`^pack-[0-9a-f]+\.(pack|idx)$`)
)

func formatOf(config []byte) objectFormat {
	if sha256Setting.Match(config) {
		return objectFormat{"sha256", sha256.Size, sha256.New}
	}
	return objectFormat{"sha1", sha1.Size, sha1.New}
}

func (f objectFormat) isID(text string) bool {
	return len(text) == 2*f.size && strings.Trim(text, "0123456789abcdef") == ""
}

func (f objectFormat) noID() string { return strings.Repeat("0", 2*f.size) }

// reviewObjects keeps every object that was there, and adds those that are what
// their names say. A false one could stand in for one of the person's.
func (r *repository) reviewObjects() (err error) {
	for _, path := range r.changes[object] {
		switch stem, isIndex := strings.CutSuffix(path, ".idx"); {
		case r.before.has(path):
			if !r.unchanged(path) {
				err = errors.Join(err, r.revert(path))
			}
		case !r.after.has(path), !r.tools.has(path), r.Covered && r.target.has(path):
		case r.isNew(r.dir), strings.HasSuffix(path, ".promisor"):
			err = errors.Join(err, r.addObject(path))
		case strings.HasSuffix(path, ".pack"):
			// Git does not see a pack without an index.
		case isIndex:
			err = errors.Join(err, r.addPack(stem))
		case r.matchesName(path):
			err = errors.Join(err, r.addObject(path))
		default:
			r.refuse(path)
			err = errors.Join(err, r.revert(path))
		}
	}
	return err
}

func (r *repository) addObject(path string) error {
	if !r.Covered || r.target.has(path) {
		return nil
	}
	return r.target.copyFrom(r.tools, path, 0o444)
}

// matchesName checks a loose object, or a file of Git LFS.
func (r *repository) matchesName(path string) bool {
	file, _, err := r.tools.open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	content, sum, name := io.Reader(file), sha256.New(), filepath.Base(path)
	if !files.Within(path, r.dir+"/lfs") {
		if content, err = zlib.NewReader(file); err != nil {
			return false
		}
		sum, name = r.format.newHash(), filepath.Base(filepath.Dir(path))+name
	}
	_, err = io.Copy(sum, io.LimitReader(content, maxObjectBytes))
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == name
}

// addPack has git make the pack's index anew, which hashes every object in it.
func (r *repository) addPack(stem string) error {
	pack, index := stem+".pack", stem+".idx"
	return r.inScratch(nil, func(dir string, env []string) error {
		made, err := openTree(filepath.Join(dir, "made.idx"))
		if err != nil {
			return err
		}
		defer made.Close()
		sound := r.after.hasFile(pack) || !r.Covered
		if sound {
			_, err = r.git.run(env, "", "index-pack", "-o", filepath.Join(dir, made.name), filepath.Join(r.tools.Name(), pack))
		}
		if !sound || err != nil {
			r.refuse(index)
			return r.revert(index)
		}
		file, _, err := made.open(made.name)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := r.addObject(pack); err != nil {
			return err
		}
		return r.target.create(index, file, 0o444)
	})
}

// inScratch gives work a repository with the site's objects and nothing else of
// it, so that git reads nothing that has not been reviewed.
func (r *repository) inScratch(shallow []byte, work func(dir string, env []string) error) error {
	dir := filepath.Join(r.Guard.dir, "scratch")
	err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir+"/refs", 0o700))
	for name, content := range map[string]string{
		"HEAD":    symbolic + "refs/heads/main\n",
		"config":  "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = " + r.format.name + "\n",
		"shallow": string(shallow),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	if err != nil {
		return err
	}
	return work(dir, []string{"GIT_DIR=" + dir, "GIT_OBJECT_DIRECTORY=" + filepath.Join(r.target.Name(), r.common, "objects")})
}

// walk runs git rev-list from tips, and stops at known.
func (r *repository) walk(tips, known []string, args ...string) (string, error) {
	shallow, _ := r.target.read(r.common + "/shallow")
	return r.walkWithin(shallow, tips, known, args...)
}

func (r *repository) walkWithin(shallow []byte, tips, known []string, args ...string) (out string, err error) {
	input := strings.Join(tips, "\n") + "\n"
	for _, id := range known {
		if r.format.isID(id) {
			input += "^" + id + "\n"
		}
	}
	err = r.inScratch(shallow, func(_ string, env []string) error {
		out, err = r.git.run(env, input, append([]string{"rev-list", "--stdin"}, args...)...)
		return err
	})
	return out, err
}

// complete reports whether the site has all that tips lead to, short of known.
func (r *repository) complete(tips []string, known ...string) bool {
	args := []string{"--quiet", "--objects"}
	// A partial clone lacks files by design.
	if promised, _ := os.ReadDir(filepath.Join(r.target.Name(), r.common, "objects/pack")); slices.ContainsFunc(promised, func(e os.DirEntry) bool {
		return strings.HasSuffix(e.Name(), ".promisor")
	}) {
		args = args[:1]
	}
	_, err := r.walk(tips, known, args...)
	// With no git here, only a git elsewhere can have made the commits.
	return err == nil || errors.Is(err, errNoGit)
}

// contains reports whether the history of tip has all of old's.
func (r *repository) contains(tip, old string) bool {
	lost, err := r.walk([]string{old}, []string{tip}, "--max-count=1")
	return err == nil && lost == ""
}

// unrelated reports whether old has a first commit that tip does not lead to.
func (r *repository) unrelated(tip, old string) bool {
	roots, err := r.walk([]string{old}, []string{tip}, "--max-parents=0")
	return err != nil || roots != ""
}
