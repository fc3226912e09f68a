package terms

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate/process"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
)

// A host inherits these variables, in any case, and those that it passes on to tools.
var (
	inheritedNames = []string{
		"HOME", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "KUBERNETES_SERVICE_HOST",
		"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "EMAIL",
		"GOCOVERDIR", "GOMAXPROCS", "GOMEMLIMIT", "GOGC", "GORACE",
	}
	inheritedPrefixes = []string{"OTEL_", "AGENTHOST__"}
)

// Settings are a host's variables, each as NAME=value under its [identity].
type Settings map[string]string

// identity is the same for all spellings of a setting, since the host reads those in any case.
func identity(name string) string {
	if strings.Contains(name, "__") {
		return strings.ToUpper(name)
	}
	return name
}

// Put sets any variable.
func (s Settings) Put(name, value string) { s[identity(name)] = name + "=" + value }

// Set sets a key of the section AgentHost, unless the value is "".
func (s Settings) Set(key, value string) {
	if value != "" {
		s.Put("AgentHost__"+key, value)
	}
}

func setList[T ~string](s Settings, key string, values ...T) {
	for i, value := range values {
		s.Set(key+"__"+strconv.Itoa(i), string(value))
	}
}

func (s Settings) inherit(environ []string, key wire.Secret) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if (hasPrefix(name, inheritedPrefixes) || sandbox.Inherited(name) || slices.Contains(inheritedNames, strings.ToUpper(name))) && strings.TrimSpace(value) != key.Reveal() {
			s.Put(name, value)
		}
	}
}

// hasPrefix ignores the letter case of a variable.
func hasPrefix(variable string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(variable), prefix) })
}

// Place is where one host runs, as the host sees it.
type Place struct {
	// Origin is the host's own, and CertFile and KeyFile its certificate.
	Origin, CertFile, KeyFile string
	Image                     wire.Image
	// Owner gives each owner's origin, whose certificate CAFile has signed. Identity is the issuer of bearers.
	Owner  func(owners.Owner) string
	CAFile string

	// State is the host's private disk. The other folders outlast it, and MCP's are used only with servers.
	State, Workspace, Tools, Git, Checkpoints string
	MCP                                       string
	CommandPins, ToolPins                     mcp.Pins
}

// HostSettings returns all that a host needs to serve on these terms in a place, which has a closed network.
func (t Terms) HostSettings(p Place) Settings {
	s := Settings{}
	s.place(p)
	s.Set("ToolsDirectory", p.Tools)
	s.Set("GitDirectory", p.Git)
	s.bindModel(t)
	s.limit(t.Budget)
	s.Set("MaximumPendingTurns", strconv.Itoa(cmp.Or(t.MaxPending, DefaultMaxPending)))
	s.Set("AllowUnconfined", strconv.FormatBool(t.AllowUnconfined))
	s.Set("Instructions", strconv.FormatBool(t.Instructions))
	s.Set("Isolation", string(t.Isolation))
	s.Set("Network", "closed")
	if t.RefuseUnlisted {
		s.Set("RefuseUnlisted", "true")
	}
	for key, list := range map[string][]string{
		"AllowRead": t.AllowRead, "AllowWrite": t.AllowWrite, "Env": t.Env, "AllowNet": t.AllowNet, "Allow": t.Allow, "Ask": t.Ask, "Deny": t.Deny,
	} {
		setList(s, key, list...)
	}
	if !t.NoCheckpoints {
		s.Set("CheckpointDirectory", p.Checkpoints)
	}
	if t.servers != nil {
		// The variables that the file named are stored nowhere.
		for name, value := range t.servers.Variables {
			s.Put(name, value)
		}
		s.Set("Mcp__File", t.servers.Path)
		s.Set("Mcp__Directory", p.MCP)
		s.Set("Mcp__CommandPinsFile", string(p.CommandPins))
		s.Set("Mcp__ToolPinsFile", string(p.ToolPins))
	}
	return s
}

// LocalImage stands in for a container image, of which a host that is a local process has none.
var LocalImage = wire.Image{Digest: "sha256:" + string(wire.HashText("agenthost local")), Platform: wire.ImagePlatform, CompressedPullBytes: 1}

// LocalSettings is HostSettings for a host that package process launches. It inherits some of this process's variables.
func (t Terms) LocalSettings(p Place, runtimeDir string) Settings {
	p.Image = LocalImage
	s := t.HostSettings(p)
	s.Set("NativeRuntimeDirectory", runtimeDir)
	s.Set("ListenFd", strconv.Itoa(process.ListenFD))
	s.Set("ParentFd", strconv.Itoa(process.ParentFD))
	s.inherit(os.Environ(), t.Model.Key)
	s.place(p)
	return s
}

// Environ lists the variables, each as NAME=value.
func (s Settings) Environ() []string { return slices.Sorted(maps.Values(s)) }

// AddSecret takes the first free place in the list, so that it neither hides nor yields to the user's own.
func (s Settings) AddSecret(path string) {
	for i := 0; ; i++ {
		if name := "AgentHost__Secrets__" + strconv.Itoa(i); s[identity(name)] == "" {
			s.Put(name, path)
			return
		}
	}
}

// place tells the host who it is, who its owners are, and where it works. That outranks all
// that it inherits, which in another host's container describes that host.
func (s Settings) place(p Place) {
	const certificate = "ASPNETCORE_Kestrel__Certificates__Default__"
	s.Put(certificate+"Path", p.CertFile)
	s.Put(certificate+"KeyPath", p.KeyFile)
	s.Set("ConfigureEndpoint", p.Origin+wire.PathConfigure)
	s.Set("OrchestratorAddress", p.Owner(owners.Orchestrator))
	s.Set("EnvironmentAddress", p.Owner(owners.Environment))
	s.Set("BrokerAddress", p.Owner(owners.Identity))
	s.Set("EventsAddress", p.Owner(owners.Events))
	s.Set("ChecksAddress", p.Owner(owners.Orchestrator))
	s.Set("OwnerCaFile", p.CAFile)
	s.Set("Authentication__Authority", p.Owner(owners.Identity))
	s.Set("Authentication__Audience", pki.Audience)
	s.Set("Image__Digest", p.Image.Digest)
	s.Set("Image__Platform", p.Image.Platform)
	s.Set("Image__CompressedPullBytes", strconv.FormatInt(p.Image.CompressedPullBytes, 10))
	s.Set("PrivateStateDirectory", p.State)
	s.Set("WorkingDirectory", p.Workspace)
}

func (s Settings) limit(budget wire.Budget) {
	if budget.MaxTokens != 0 {
		s.Set("Budget__MaxTokens", strconv.FormatInt(int64(budget.MaxTokens), 10))
	}
	if budget.MaxCost.IsSet() {
		s.Set("Budget__MaxCost", budget.MaxCost.String())
	}
}

func (s Settings) bindModel(t Terms) {
	const row = "ModelBindings__" + modelReference + "__"
	binding := t.binding()
	s.Set("ModelBindingsRevision", bindingsRevision)
	s.Set(row+"ModelId", binding.ModelID)
	s.Set(row+"SourceMode", string(binding.SourceMode))
	setList(s, row+"SupportedReasoningEfforts", binding.SupportedReasoningEfforts...)
	if binding.PromptCapacityTokens != 0 {
		s.Set(row+"PromptCapacityTokens", strconv.Itoa(binding.PromptCapacityTokens))
	}
	if limit := binding.Options.MaxOutputTokens; limit != 0 {
		s.Set(row+"MaxOutputTokens", strconv.Itoa(limit))
	}
	if price := binding.Options.Price; price != nil {
		s.Set(row+"Price", price.String())
	}
	if vision := binding.Options.Vision; vision != nil {
		s.Set(row+"Vision", strconv.FormatBool(*vision))
	}
	provider := binding.Provider
	if provider == nil {
		s.Set("GitHubApi", t.Model.URL)
		return
	}
	s.Set(row+"Provider__Type", string(provider.Type))
	s.Set(row+"Provider__BaseUrl", provider.BaseURL)
	s.Set(row+"Provider__WireApi", string(provider.WireAPI))
	s.Set(row+"Provider__AzureApiVersion", provider.AzureAPIVersion)
	s.Set(row+"Provider__AllowHttp", strconv.FormatBool(binding.Options.AllowHTTP))
	s.Set(row+"Provider__Family", binding.Options.Family)
	for name, value := range provider.Headers {
		s.Set(row+"Provider__Headers__"+name, value)
	}
	for name, value := range binding.Options.SecretHeaders {
		s.Set(row+"Provider__SecretHeaders__"+name, value.Reveal())
	}
}
