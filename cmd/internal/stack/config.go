package stack

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// ConfigFile is where the person's defaults are, whether or not the file exists. It is "" if they have no home.
// Every host is told to keep it from tools.
func ConfigFile() string {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(os.Getenv("HOME"), ".config")
	}
	if !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Join(dir, "agenthost", "config.toml")
}

// RequireConfigOutside refuses a workspace whose tools could write the config file, or point its path elsewhere.
// To pass over the file would drop its rules, and would leave it to be changed for the next start in another workspace.
func RequireConfigOutside(workspace string) error {
	config := ConfigFile()
	// Whatever is wrong with either path is reported where it is used.
	workspace, _ = resolveWorkspace(workspace)
	resolved, links, _ := files.Resolve(config)
	inside := func(link files.Link) bool { return files.Within(link.Path, workspace) }
	if config != "" && workspace != "" && (files.Within(resolved, workspace) || slices.ContainsFunc(links, inside)) {
		return fmt.Errorf("the place of the config file, %s, is inside the workspace %s, where tools could write it; "+
			"work in another folder, or set XDG_CONFIG_HOME to one outside", config, workspace)
	}
	return nil
}
