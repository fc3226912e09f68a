package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/conversation/cache"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

const dummyKey = "ghu_dummyKeyThatMustStayInTheHost"

func withKey(o *stack.Options) { o.Model.Key, o.Model.Scripted.Key = dummyKey, dummyKey }

var grantSecret = regexp.MustCompile(`"credentialValue":"([^"]+)"`)

// traffic is what the owners saw of a host.
type traffic struct {
	mu          sync.Mutex
	credentials map[string]bool
	caches      map[wire.UUID][]byte
	newestCache wire.UUID
}

func (seen *traffic) note(_ context.Context, p point, call *ownerstest.Call) error {
	seen.mu.Lock()
	defer seen.mu.Unlock()
	if bearer, ok := strings.CutPrefix(call.Header.Get("Authorization"), "Bearer "); ok {
		seen.credentials[bearer] = true
	}
	for _, match := range grantSecret.FindAllStringSubmatch(string(call.Request)+string(call.Reply), -1) {
		seen.credentials[match[1]] = true
	}
	if p.call != writeCache {
		return nil
	}
	write, err := wire.DecodeRequest[wire.MaterialWrite](call.Request)
	seen.caches[write.EventID], seen.newestCache = write.Bytes, write.EventID
	return err
}

func (seen *traffic) cachedLog(r rig) string {
	r.Helper()
	loaded, err := cache.Load(r.Context(), seen.newestCache, func(_ context.Context, id wire.UUID) ([]byte, error) {
		return seen.caches[id], nil
	})
	must.OK(r, err)
	return string(loaded.Log)
}

// files returns the content of every file below a folder.
func (r rig) files(dir string) string {
	r.Helper()
	var all []byte
	must.OK(r, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		all = append(all, content...)
		return err
	}))
	return string(all)
}

// shell runs a command in a turn and returns what the model was shown of it.
func (r rig) shell(command string) string {
	r.Helper()
	r.Scripted.SetScript(scripted.Steps(scripted.Bash(command)))
	answer, err := r.Send(r.Context(), message("use the shell"))
	must.OK(r, err)
	return answer
}

func TestNoCredentialIsKeptOrShownAndNoPromptIsLogged(t *testing.T) {
	each(t, map[string]option{"own key": workflow, "hosted": hosted}, func(t *testing.T, source option) {
		const private = "a-private-word"
		r := open(t, source, withKey, harness.Setting("LogLevel", "debug"))
		seen := &traffic{credentials: map[string]bool{dummyKey: true}, caches: map[wire.UUID][]byte{}}
		r.intercept(seen.note)
		r.replace()
		r.answers(message("run: echo " + private))
		must.OK(r, r.Host().Refresh(t.Context()))
		r.Scripted.SetScript(func(request *scripted.Request) scripted.Reply {
			return scripted.Fail(http.StatusBadRequest, "the key "+request.Credential+" may not say "+request.Prompt)
		})
		refusal := harness.Refused(r, r.send(message(private)), wire.CodeModelRequestFailed)
		environment := r.shell(fmt.Sprintf("for p in $$ $PPID %d; do cat /proc/$p/{environ,cmdline} | tr '\\0' ' '; done", r.Host().PID))
		must.Contain(r, environment, "PATH=")
		receipt, err := r.Host().Client().Readiness(t.Context())
		must.OK(r, err)
		state, err := r.HostState(t.Context())
		must.OK(r, err)
		disk := r.files(r.Host().StateDir) + r.files(r.Workspace)
		r.Host().Stop()

		seen.mu.Lock()
		defer seen.mu.Unlock()
		cached := seen.cachedLog(r)
		must.Contain(r, cached, private)
		must.Equal(r, "credentials: the key, two bearers and three grant secrets", len(seen.credentials), 6)
		unspoken := map[string]string{"the log": r.HostLog(), "the state": encode(r, state), "the readiness receipt": encode(r, receipt)}
		for place, text := range unspoken {
			must.Equal(r, "whether "+place+" has a prompt", strings.Contains(text, private), false)
		}
		unspoken["the cache"], unspoken["the journal"], unspoken["the host's disk"] = cached, strings.Join(r.texts(), ""), disk
		unspoken["a tool's view"], unspoken["an error"], unspoken["the owners' folder"] = environment, refusal.Error(), r.files(string(r.Dir))
		for place, text := range unspoken {
			for credential := range seen.credentials {
				if strings.Contains(text, credential) {
					t.Errorf("%s has the credential %.12s…", place, credential)
				}
			}
		}
	})
}

func TestToolsCannotReadTheStacksSecrets(t *testing.T) {
	t.Parallel()
	shared := filepath.Join(t.TempDir(), "notes")
	r := start(t, func(o *stack.Options) { o.AllowRead = []string{filepath.Dir(shared)} })
	must.OK(r, os.WriteFile(shared, []byte("notes"), 0o600))
	must.OK(r, stack.Publish(r.Dir.DevFile(), r.Host().Endpoint()))
	_, tlsKey := r.Owners.HostCertificate()
	databases, err := filepath.Glob(filepath.Join(filepath.Dir(tlsKey), "*.db"))
	must.OK(r, err)
	must.Equal(r, "databases", len(databases), 1)

	command := "for f in " + strings.Join(append(databases, shared, tlsKey, r.Dir.DevFile()), " ") + `; do head -c1 $f >/dev/null 2>&1 && echo "read:$f"; done`
	must.Equal(r, "the files that a tool read", regexp.MustCompile(`read:\S+`).FindAllString(r.shell(command), -1), []string{"read:" + shared})
}
