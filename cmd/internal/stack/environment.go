package stack

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate/process"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/embedded"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
)

// image stands in for a container image, of which a local host has none.
var image = wire.Image{Digest: "sha256:" + string(wire.HashText("agenthost local")), Platform: wire.ImagePlatform, CompressedPullBytes: 1}

// A host inherits these variables, in any case, and those that it passes on to tools.
var (
	inheritedNames = []string{
		"HOME", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "KUBERNETES_SERVICE_HOST",
		"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "EMAIL",
		"GOCOVERDIR", "GOMAXPROCS", "GOMEMLIMIT", "GOGC", "GORACE",
	}
	inheritedPrefixes = []string{"OTEL_", "AGENTHOST__"}
)

// settings are a host's variables, each as NAME=value under its [identity].
type settings map[string]string

// identity is the same for all spellings of a setting, since the host reads those in any case.
func identity(name string) string {
	if strings.Contains(name, "__") {
		return strings.ToUpper(name)
	}
	return name
}

func (s settings) put(name, value string) { s[identity(name)] = name + "=" + value }

func (s settings) set(key, value string) {
	if value != "" {
		s.put("AgentHost__"+key, value)
	}
}

func setList[T ~string](s settings, key string, values ...T) {
	for i, value := range values {
		s.set(key+"__"+strconv.Itoa(i), string(value))
	}
}

func (s settings) inherit(environ []string, key wire.Secret) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		upper := strings.ToUpper(name)
		prefixed := slices.ContainsFunc(inheritedPrefixes, func(prefix string) bool { return strings.HasPrefix(upper, prefix) })
		if (prefixed || sandbox.Inherited(name) || slices.Contains(inheritedNames, upper)) && strings.TrimSpace(value) != key.Reveal() {
			s.put(name, value)
		}
	}
}

// environment is the whole environment of a host that listens at origin.
func (s *Stack) environment(origin, stateDir string) []string {
	env := settings{}
	env.place(s.Owners, origin)
	env.bindModel(s.options)
	env.limit(s.options.Budget)
	env.set("PrivateStateDirectory", stateDir)
	env.set("WorkingDirectory", s.Workspace)
	env.set("NativeRuntimeDirectory", s.options.RuntimeDir)
	env.set("MaximumPendingTurns", strconv.Itoa(cmp.Or(s.options.MaxPending, DefaultMaxPending)))
	env.set("AllowUnconfined", strconv.FormatBool(s.options.AllowUnconfined))
	env.set("Instructions", strconv.FormatBool(s.options.Instructions))
	env.set("ListenFd", strconv.Itoa(process.ListenFD))
	env.set("ParentFd", strconv.Itoa(process.ParentFD))
	setList(env, "AllowRead", s.options.AllowRead...)
	setList(env, "AllowWrite", s.options.AllowWrite...)
	setList(env, "Env", s.options.Env...)
	env.set("Isolation", string(s.options.Isolation))
	env.set("ToolsDirectory", s.Dir.File(toolsDir))
	env.set("GitDirectory", s.Home.gitDir())
	if !s.options.NoCheckpoints {
		env.set("CheckpointDirectory", string(s.Dir.Checkpoints()))
	}
	env.set("Network", "closed")
	setList(env, "AllowNet", s.options.AllowNet...)
	setList(env, "Allow", s.options.Allow...)
	setList(env, "Ask", s.options.Ask...)
	setList(env, "Deny", s.options.Deny...)
	env.offerMCP(s.mcp, Conversation{Home: s.Home, Dir: s.Dir})
	env.inherit(os.Environ(), s.options.Model.Key)
	for name, value := range s.options.Settings {
		env.put(name, value)
	}
	env.addSecret(string(s.Home))
	if config := ConfigFile(); config != "" {
		env.addSecret(config)
	}
	if root, err := stateRoot(); err == nil {
		env.addSecret(root) // Other workspaces' stacks keep their secrets there.
	}
	return slices.Collect(maps.Values(env))
}

// addSecret takes the first free place in the list, so that it neither hides nor yields to the user's own.
func (s settings) addSecret(path string) {
	for i := 0; ; i++ {
		if name := "AgentHost__Secrets__" + strconv.Itoa(i); s[identity(name)] == "" {
			s.put(name, path)
			return
		}
	}
}

// place tells the host who it is and who its owners are.
func (s settings) place(o *embedded.Owners, origin string) {
	const certificate = "ASPNETCORE_Kestrel__Certificates__Default__"
	certFile, keyFile := o.HostCertificate()
	s.put(certificate+"Path", certFile)
	s.put(certificate+"KeyPath", keyFile)
	s.set("ConfigureEndpoint", origin+wire.PathConfigure)
	s.set("OrchestratorAddress", o.Origin(owners.Orchestrator))
	s.set("EnvironmentAddress", o.Origin(owners.Environment))
	s.set("BrokerAddress", o.Origin(owners.Identity))
	s.set("EventsAddress", o.Origin(owners.Events))
	s.set("OwnerCaFile", o.CAFile())
	s.set("Authentication__Authority", o.Issuer.URL)
	s.set("Authentication__Audience", pki.Audience)
	s.set("Image__Digest", image.Digest)
	s.set("Image__Platform", image.Platform)
	s.set("Image__CompressedPullBytes", strconv.FormatInt(image.CompressedPullBytes, 10))
}

func (s settings) limit(budget wire.Budget) {
	if budget.MaxTokens != 0 {
		s.set("Budget__MaxTokens", strconv.FormatInt(int64(budget.MaxTokens), 10))
	}
	if budget.MaxCost.IsSet() {
		s.set("Budget__MaxCost", budget.MaxCost.String())
	}
}

func (s settings) bindModel(options Options) {
	const row = "ModelBindings__" + modelReference + "__"
	binding := options.binding()
	s.set("ModelBindingsRevision", bindingsRevision)
	s.set(row+"ModelId", binding.ModelID)
	s.set(row+"SourceMode", string(binding.SourceMode))
	setList(s, row+"SupportedReasoningEfforts", binding.SupportedReasoningEfforts...)
	if binding.PromptCapacityTokens != 0 {
		s.set(row+"PromptCapacityTokens", strconv.Itoa(binding.PromptCapacityTokens))
	}
	if limit := binding.Options.MaxOutputTokens; limit != 0 {
		s.set(row+"MaxOutputTokens", strconv.Itoa(limit))
	}
	if price := binding.Options.Price; price != nil {
		s.set(row+"Price", price.String())
	}
	if vision := binding.Options.Vision; vision != nil {
		s.set(row+"Vision", strconv.FormatBool(*vision))
	}
	provider := binding.Provider
	if provider == nil {
		s.set("GitHubApi", options.Model.URL)
		return
	}
	s.set(row+"Provider__Type", string(provider.Type))
	s.set(row+"Provider__BaseUrl", provider.BaseURL)
	s.set(row+"Provider__WireApi", string(provider.WireAPI))
	s.set(row+"Provider__AzureApiVersion", provider.AzureAPIVersion)
	s.set(row+"Provider__AllowHttp", strconv.FormatBool(binding.Options.AllowHTTP))
	s.set(row+"Provider__Family", binding.Options.Family)
	for name, value := range provider.Headers {
		s.set(row+"Provider__Headers__"+name, value)
	}
	for name, value := range binding.Options.SecretHeaders {
		s.set(row+"Provider__SecretHeaders__"+name, value.Reveal())
	}
}
