package config

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// example has every required key.
func example() string { return string(must.Get(os.ReadFile("testdata/appsettings.json"))) }

// site is a directory with all that the example needs of a machine.
type site struct{ dir string }

func newSite(t *testing.T) site {
	s := site{t.TempDir()}
	server := httptest.NewTLSServer(nil)
	server.Close()
	s.write("tls.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	s.write("tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey))})))
	must.Do(os.Mkdir(s.path("state"), 0o700))
	must.Do(os.MkdirAll(s.path("work/sub"), 0o700))
	return s
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) write(name, text string) { must.Do(os.WriteFile(s.path(name), []byte(text), 0o600)) }

// sources puts the file beside the executable. A variable replaces the site's own of that name.
func (s site) sources(file string, variables ...string) Sources {
	s.write(fileName, file)
	for name, path := range map[string]string{
		"AgentHost__OwnerCaFile=":                             "tls.crt",
		"AgentHost__PrivateStateDirectory=":                   "state",
		"AgentHost__WorkingDirectory=":                        "work",
		"ASPNETCORE_Kestrel__Certificates__Default__Path=":    "tls.crt",
		"ASPNETCORE_Kestrel__Certificates__Default__KeyPath=": "tls.key",
	} {
		if !slices.ContainsFunc(variables, func(v string) bool { return strings.HasPrefix(v, name) }) {
			variables = append(variables, name+s.path(path))
		}
	}
	return Sources{ExecutableDir: s.dir, Environ: variables}
}

func TestTheNetworkIsClosedOnlyByASetting(t *testing.T) {
	s := newSite(t)
	const allow = "AgentHost__AllowNet__0=example.com"
	for variable, closed := range map[string]bool{"AgentHost__Network=": false, "AgentHost__Network=open": false, "AgentHost__Network=Closed": true, allow: true} {
		must.Equal(t, variable, must.Get(Load(s.sources(example(), variable))).Runtime.ClosedNetwork, closed)
	}
	_, err := Load(s.sources(example(), allow, "AgentHost__Network=open"))
	must.Contain(t, fmt.Sprint(err), "AllowNet would limit nothing")
}

func TestVariablesOverrideTheFile(t *testing.T) {
	s := newSite(t)
	c := must.Get(Load(s.sources(example(),
		"agenthost__MODELBINDINGS__CODING__provider__baseurl=http://127.0.0.1:9/v1",
		"AgentHost__ModelBindings__coding__SupportedReasoningEfforts__0=LOW",
		"AgentHost__OrchestratorAddress=https://Orchestrator.example:443/",
		"AgentHost__AllowRead__10=/c", "AgentHost__AllowRead__2=/b/", "AgentHost:AllowRead:0=/a",
		"AgentHost__Secrets__0=/keys", "AgentHost__Ask__0=Exec.Shell", "AgentHost__AllowUnconfined=True",
		"AgentHost__Timeouts__Silence=90s", "AgentHost__Timeouts__Turn=", "AgentHost__LogLevel=Warning",
		"AgentHost__HostedModelCatalogCredentialUse__IdentityTls__Path=/unused", "AgentHost__Image__Platform=linux/arm64",
		"ASPNETCORE_URLS=https://+:1;https://[::1]:2/; https://localhost", "AGENTHOST=x", "AGENTHOST_PORT=tcp://service")))
	for _, pair := range [][2]any{
		{c.Host.ModelBindings, wire.ModelBindings{"coding": {
			ModelID: "model-a", SourceMode: wire.SourceBYOK, Enabled: new(true),
			SupportedReasoningEfforts: []wire.ReasoningEffort{wire.EffortLow, wire.EffortHigh},
			Provider: &wire.Provider{
				Type: wire.ProviderOpenAI, BaseURL: "http://127.0.0.1:9/v1", WireAPI: wire.APIResponses, Headers: map[string]string{"X-Team": "platform"},
			},
		}}},
		{c.Host.ObservationEndpoint, "https://orchestrator.example/internal/runtime/observations"},
		{c.Owners.Identity, "https://identity.example"},
		{c.Runtime.AllowRead, []string{"/a", "/b", "/c"}},
		{c.Runtime.Secrets, []string{s.path(fileName), "/keys", s.path("tls.key")}},
		{c.Runtime.RuntimeDir, s.dir},
		{c.Runtime.Unconfined, true},
		{fmt.Sprint(c.Rules.Ask), "[exec.shell]"},
		{c.Models.SilenceLimit, 90 * time.Second},
		{c.Host.Timeouts.Turn, 4 * time.Hour},
		{c.LogLevel, slog.LevelWarn},
		{c.Listen, []string{":1", "[::1]:2", "localhost:443"}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("got %+v, want %+v", pair[0], pair[1])
		}
	}
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	s, clean := newSite(t), example()
	want := must.Get(Load(s.sources(clean))).Host
	for name, text := range map[string]string{
		"byte order mark": "\uFEFF" + clean,
		"UTF-16":          must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"comments":        strings.Replace(clean, "{", "{ /* a */", 1) + "// no newline",
		"trailing commas": strings.NewReplacer(" }", " ,}", "]", ",]").Replace(clean),
		"letter case":     strings.NewReplacer("AgentHost", "agenthost", "ModelId", "MODELID", "Byok", "BYOK", "openai", "OpenAI").Replace(clean),
		"padded value":    strings.Replace(clean, `"v1"`, `" v1\n"`, 1),
		"quoted number":   strings.Replace(clean, ": 16", `: "16"`, 1),
		"joined keys":     strings.Replace(clean, `"AgentHost": {`, `"Logging": {"x": 1}, "AgentHost:Timeouts:Poll": "0.5s", "AgentHost": {"Limits": null,`, 1),
	} {
		if got, err := Load(s.sources(text)); err != nil || !reflect.DeepEqual(got.Host, want) {
			t.Errorf("%s: got %+v, %v", name, got.Host, err)
		}
	}
}

func TestAFileThatCannotBeReadIsNamed(t *testing.T) {
	s := newSite(t)
	for want, text := range map[string]string{
		"is not JSON: line 2, column": "{\n'a': 1}",
		"must hold a JSON object":     "[]",
		"is not UTF-8":                "{\"a\": \"\xe9\"}",
		"is over 1048576 bytes":       example() + strings.Repeat(" ", maxFileBytes),
		"more than 10000 objects":     strings.Repeat("[", maxFileBytes),
		"nested more than 64 deep":    `{"a":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + "}",
		"AgentHost:ask: is set twice": `{"AgentHost": {"Ask": 1, "ask": 2}}`,
	} {
		if _, err := Load(s.sources(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := Load(Sources{File: s.path("absent.json")}); err == nil || !strings.Contains(err.Error(), "absent.json") {
		t.Errorf("a missing --config file: %v", err)
	}
}

func TestWhichFileIsRead(t *testing.T) {
	s, clean := newSite(t), example()
	sources := s.sources(clean)
	s.write("state/"+fileName, strings.Replace(clean, `"v1"`, `"near"`, 1))
	s.write("named.json", strings.Replace(clean, `"v1"`, `"named"`, 1))
	revision := func() string { return must.Get(Load(sources)).Host.ModelBindingsRevision }
	got := []string{revision()}
	t.Chdir(s.path("state"))
	got = append(got, revision())
	sources.File = s.path("named.json")
	if got = append(got, revision()); !slices.Equal(got, []string{"v1", "near", "named"}) {
		t.Errorf("read %v", got)
	}
}

func TestTheWorkspaceCannotSupplySettings(t *testing.T) {
	s := newSite(t)
	sources := s.sources(example())
	s.write("work/"+fileName, example())
	t.Chdir(s.path("work"))
	if _, err := Load(sources); err == nil || !strings.Contains(err.Error(), "is in the workspace") {
		t.Errorf("got %v", err)
	}
}

func TestASlipIsNotPassedOver(t *testing.T) {
	file := strings.Replace(example(), `"AgentHost": {`, `"AgentHost": {"Asks": [], "Limit": {}, "AllowRead": [], "Timeouts": {},`, 1)
	_, err := Load(newSite(t).sources(file, "AgentHost_Ask__0=exec.shell"))
	const want = "AgentHost_Ask__0: needs two underscores, as in AgentHost__Ask__0\n" +
		"AgentHost:Asks: is not a known key; did you mean Ask?\nAgentHost:Limit: is not a known key; did you mean Limits?"
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestAllFaultsAreReportedAtOnce(t *testing.T) {
	s := newSite(t)
	const model = "ModelBindings__coding__"
	faults := map[string]string{
		"ConfigureEndpoint=https://host.example/":           "whose path is",
		"EventsAddress=http://events.example":               "https origin",
		"BrokerAddress=https://identity.example/api":        "no path",
		"EnvironmentAddress=":                               "is required",
		"Image__Digest=sha256:B":                            "64 lowercase",
		"Image__Digets=x":                                   "did you mean Digest?",
		"Image__CompressedPullBytes=1.5":                    "whole number",
		"Colour=blue":                                       "not a known key",
		"MaximumPendingTurns=0":                             "from 1 to",
		"OwnerCaFile=" + s.path("tls.key"):                  "no PEM certificate",
		"PrivateStateDirectory=state":                       "absolute",
		"WorkingDirectory=" + s.path("tls.crt"):             "must be a directory",
		"NativeRuntimeDirectory=" + s.path("absent"):        "existing directory",
		"Timeouts__Turn=30":                                 "with a unit",
		"Timeouts__Poll=-1s":                                "above zero",
		"AllowUnconfined=yes":                               "true false",
		"AllowRead=/opt":                                    "AgentHost__AllowRead__",
		"AllowNet__0=https://me:hunter2@example.com":        "not a URL",
		"Secrets__first=/keys":                              "0, 1, 2",
		"Ask__0=exec.shel":                                  "exec.shell",
		"ListenFd=1":                                        "from 3 to",
		model + "Provider__BaseUrl=http://models.example":   "loopback",
		model + "Provider__ApiKey=hunter2":                  "not a known key",
		model + "Provider__Headers__X_Key=hunter2":          "letters, digits and dashes",
		model + "Provider__Headers__X-Key=hunter2\nHost: x": "control character",
		model + "SupportedReasoningEfforts__1=most":         "xhigh",
	}
	variables := []string{"ASPNETCORE_URLS=http://+:80", "ASPNETCORE_Kestrel__Certificates__Default__KeyPath=" + s.path("tls.crt")}
	want := map[string]string{"URLS": "https URLs", "Kestrel:Certificates:Default:Path": "KeyPath"}
	for setting, fault := range faults {
		variables = append(variables, "AgentHost__"+setting)
		name, _, _ := strings.Cut(setting, "=")
		want["AgentHost:"+strings.ReplaceAll(name, "__", ":")] = fault
	}
	_, err := Load(s.sources(example(), variables...))
	if err == nil {
		t.Fatal("no fault was found")
	}
	for key, fault := range want {
		if !regexp.MustCompile(`(?mi)^` + key + `: .*` + regexp.QuoteMeta(fault)).MatchString(err.Error()) {
			t.Errorf("want %s: … %s", key, fault)
		}
	}
	if strings.Count(err.Error(), "\n")+1 != len(want) || strings.Contains(err.Error(), "hunter2") || t.Failed() {
		t.Errorf("want %d lines that quote no value, got:\n%v", len(want), err)
	}
}

func TestAModelHasAProviderOnlyIfItIsBYOK(t *testing.T) {
	_, err := Load(newSite(t).sources(example(), "AgentHost__ModelBindings__coding__SourceMode=HostedCopilot",
		"AgentHost__ModelBindings__own__SourceMode=Byok", "AgentHost__ModelBindings__own__ModelId=m"))
	for _, want := range []string{"coding:Provider: is only for", "own:Provider:BaseUrl: is required"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheDirectoriesMustBeApart(t *testing.T) {
	s := newSite(t)
	must.Do(os.Symlink("work", s.path("same")))
	must.Do(os.Symlink("work/sub", s.path("below")))
	must.Do(os.Symlink("..", s.path("state/above")))
	must.Do(os.Mkdir(s.path("work2"), 0o700))
	for state, apart := range map[string]bool{"work2": true, "work": false, "work/sub": false, ".": false, "same": false, "below": false, "state/above": false} {
		_, err := Load(s.sources(example(), "AgentHost__PrivateStateDirectory="+s.path(state)))
		if (err == nil) != apart || err != nil && !strings.Contains(err.Error(), "must be apart") {
			t.Errorf("%s: %v", state, err)
		}
	}
}
