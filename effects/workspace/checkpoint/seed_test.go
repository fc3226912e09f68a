package checkpoint

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func (w *fixture) packed() *bytes.Buffer {
	w.t.Helper()
	var archive bytes.Buffer
	must.OK(w.t, must.Value(Pack(w.t.Context(), w.Workspace))(w.t).Archive(&archive))
	return &archive
}

func (w *fixture) seed(archive io.Reader) error {
	if _, err := w.Unpack(w.t.Context(), archive, ""); err != nil {
		return err
	}
	return w.Accept(w.t.Context())
}

func (w *fixture) runsTurns() bool {
	_, leave, err := w.Attend(w.t.Context(), 0)
	if err == nil {
		leave(false)
	}
	return err == nil
}

func archiveOf(t *testing.T, headers ...tar.Header) *bytes.Buffer {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	entries := tar.NewWriter(compressed)
	for _, header := range headers {
		must.OK(t, entries.WriteHeader(&header))
	}
	_ = entries.Close() // It fails for a file whose content is left out.
	must.OK(t, compressed.Close())
	return &archive
}

func TestWorkOnASeedComesBackAsOnePatch(t *testing.T) {
	here, there := newFixture(t), newFixture(t)
	here.sh(`git init -q; mkdir -p deep/er; printf 'a\r\n' > crlf; echo '* text=auto' > .gitattributes; echo '*.log' > .gitignore
		echo kept > kept.log; git add -f kept.log; echo x > $'odd\n\xff name'; echo x > deep/er/file; ln -s /etc/hostname link`)
	must.OK(t, there.seed(here.packed()))
	must.Equal(t, "the seeded workspace", there.tree(), here.tree())
	must.Equal(t, "a second seed", wire.CodeOf(there.seed(here.packed())), wire.CodeSeedConflict)

	lower(t, &maxKept, 1) // The patch needs no turn's checkpoint.
	there.turn(`printf 'b\r\n' >> crlf; echo more >> kept.log; rm -r deep; echo file > deep`)
	there.turn(`rm -rf .git link; mkdir link; printf '\0\1' > link/raw; chmod +x odd*`)
	patch, remarks, err := there.Patch(t.Context(), "")
	must.OK(t, err)
	defer patch.Close()
	must.Equal(t, "the remarks", remarks, "")
	here.write("../patch", string(must.Value(io.ReadAll(patch))(t)))
	here.sh("git apply ../patch")
	must.Equal(t, "the patched checkout", here.tree(), there.tree())
}

func TestABadSeedLeavesNothingAndRunsNoTurn(t *testing.T) {
	w := newFixture(t)
	file := func(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o644} }
	whole := archiveOf(t, file("first"), file("second")).Bytes()
	for cause, archive := range map[string]io.Reader{
		"../outside is outside":    archiveOf(t, file("first"), file("../outside")),
		"/outside is outside":      archiveOf(t, file(w.home+"/outside")),
		"or in .git":               archiveOf(t, file("sub/.GIT/hooks/pre-commit")),
		"up: file exists":          archiveOf(t, tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, file("up/outside")),
		"link: file exists":        archiveOf(t, tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "../outside"}, file("link")),
		"no file, folder or":       archiveOf(t, tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "../.gitconfig"}),
		"larger than the limit of": archiveOf(t, tar.Header{Name: "huge", Typeflag: tar.TypeReg, Size: wire.MaxSeedFileBytes + 1}),
		"unexpected EOF":           bytes.NewReader(whole[:len(whole)-4]),
		"invalid header":           strings.NewReader("this is no archive"),
	} {
		err := w.seed(archive)
		must.Equal(t, cause, wire.CodeOf(err), wire.CodeSeedFailed)
		must.Contain(t, err.Error(), cause)
		must.Equal(t, "entries left by "+cause, len(must.Value(os.ReadDir(w.Workspace))(t)), 0)
		must.Equal(t, "turns run after "+cause, w.runsTurns(), false)
		w.sh("test ! -e ../outside")
	}

	// A host that dies before it accepts a seed leaves the files, which the next seed replaces.
	must.Value(w.Unpack(t.Context(), archiveOf(t, file("unaccepted")), ""))(t)
	must.Equal(t, "turns run on a seed that was not accepted", w.runsTurns(), false)
	must.OK(t, w.seed(bytes.NewReader(whole)))
	must.Equal(t, "the workspace", w.sh("ls; git status --short"), "first\nsecond\n")
	must.Equal(t, "turns run on a whole seed", w.runsTurns(), true)
}

func TestAFileThatChangesWhileItIsSentFailsTheSeed(t *testing.T) {
	w := newFixture(t)
	w.write("file", "one")
	files := must.Value(Pack(t.Context(), w.Workspace))(t)
	w.write("file", "longer")
	var archive bytes.Buffer
	must.Contain(t, files.Archive(&archive).Error(), "file: it changed while it was being sent")
	must.Equal(t, "the seed", wire.CodeOf(newFixture(t).seed(&archive)), wire.CodeSeedFailed)
}
