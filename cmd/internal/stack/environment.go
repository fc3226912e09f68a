package stack

import "github.com/agenthost/agenthost/cmd/internal/terms"

// environment is the whole environment of a host that listens at origin.
func (s *Stack) environment(origin, stateDir string) []string {
	place := terms.Place{
		Origin: origin, Owner: s.Owners.Origin, CAFile: s.Owners.CAFile(),
		State: stateDir, Workspace: s.Workspace, Tools: s.Dir.File(toolsDir), Git: s.Home.gitDir(),
		Checkpoints: string(s.Dir.Checkpoints()), MCP: Dir(s.Home).File(mcpDir),
	}
	place.CertFile, place.KeyFile = s.Owners.HostCertificate()
	place.CommandPins, place.ToolPins = Conversation{Home: s.Home, Dir: s.Dir}.MCPPins()
	env := s.options.LocalSettings(place, s.options.RuntimeDir)
	for name, value := range s.options.Settings {
		env.Put(name, value)
	}
	env.AddSecret(string(s.Home))
	if config := ConfigFile(); config != "" {
		env.AddSecret(config)
	}
	if root, err := stateRoot(); err == nil {
		env.AddSecret(root) // Other workspaces' stacks keep their secrets there.
	}
	return env.Environ()
}
