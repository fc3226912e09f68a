package contract

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3filter"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

func init() {
	openapi3filter.RegisterBodyDecoder(wire.MediaTypeSeed, openapi3filter.FileBodyDecoder)
	openapi3filter.RegisterBodyDecoder(wire.MediaTypePatch, openapi3filter.FileBodyDecoder)
}

func codeInAndOut(t *testing.T, c contracts) {
	r, folder := start(t, c), t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(folder, "list"), []byte("one\n"), 0o600))
	var archive bytes.Buffer
	must.OK(t, must.Value(checkpoint.Pack(t.Context(), folder))(t).Archive(&archive))
	seed := func() (*http.Response, error) {
		return r.caller.Stream(t.Context(), http.MethodPost, wire.PathSeed, wire.MediaTypeSeed, bytes.NewReader(archive.Bytes()))
	}
	must.OK(t, must.Value(seed())(t).Body.Close())
	turn := r.ask("run: echo two >> list")
	_, err := seed() //nolint:bodyclose // A refusal has none.
	harness.Refused(r, err, wire.CodeSeedConflict)

	must.Equal(t, "the checkpoint", must.Value(client.Get[[]wire.ChangeSet](t.Context(), r.caller, wire.PathCheckpoints))(t)[0].ID, turn)
	must.Equal(t, "the file", must.Value(client.Get[[]wire.ChangedFile](t.Context(), r.caller, wire.PathChanges))(t)[0].Path, "list")
	response, err := r.caller.Stream(t.Context(), http.MethodGet, wire.PathPatch, "", nil)
	must.OK(t, err)
	defer response.Body.Close()
	if patch := string(must.Value(io.ReadAll(response.Body))(t)); !strings.HasSuffix(patch, " one\n+two\n") {
		t.Errorf("the patch is %q", patch)
	}
}
