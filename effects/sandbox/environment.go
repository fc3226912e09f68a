package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Tools get the variables that are known to be harmless, and no others. The
// lists name each one, because any prefix also matches somebody's secret.
var (
	plainVariables = []string{
		"PATH", "USER", "LOGNAME", "TZ", "NO_COLOR",
		"LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
		"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "PYTHONPATH", "NODE_ENV",
		"GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE", "GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT", "CGO_ENABLED",
		"RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION", "CONDA_DEFAULT_ENV", "PIP_TRUSTED_HOST",
	}
	// pathVariables name a toolchain's home or a CA bundle, which tools may then read.
	pathVariables = []string{
		"JAVA_HOME", "MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "GOROOT", "RUSTUP_HOME", "PYENV_ROOT", "RBENV_ROOT", "DOTNET_ROOT",
		"VIRTUAL_ENV", "CONDA_PREFIX", "ANDROID_HOME", "ANDROID_SDK_ROOT", "PLAYWRIGHT_BROWSERS_PATH", "PUPPETEER_CACHE_DIR",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
		"PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",
	}
	// mirrorVariables hold the addresses of registries.
	mirrorVariables = []string{
		"GOPROXY", "GOSUMDB", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL",
		"NPM_CONFIG_REGISTRY", "npm_config_registry", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY", "RUSTUP_DIST_SERVER",
	}
)

// Inherited reports whether tools get the host's variable of this name.
func Inherited(name string) bool {
	return slices.Contains(plainVariables, name) || slices.Contains(pathVariables, name) || slices.Contains(mirrorVariables, name)
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// ExpandVariable turns an entry of Options.Env into NAME=VALUE. Its errors hold no value.
func ExpandVariable(entry string) (string, error) {
	name, _, hasValue := strings.Cut(entry, "=")
	switch value, set := os.LookupEnv(name); {
	case !variableName.MatchString(name):
		return "", errors.New("give NAME or NAME=VALUE, with only letters, digits and _ in the name")
	case name == "HOME" || name == "TMPDIR" || strings.HasPrefix(name, "COPILOT_"):
		return "", fmt.Errorf("%s is set by the sandbox", name)
	case hasValue:
		return entry, nil
	case !set:
		return "", errors.New("a variable that is given by its name alone is not set") // The name may be a value, given by mistake.
	default:
		return name + "=" + value, nil
	}
}

// environment is the tools' variables, by name.
type environment map[string]string

func newEnvironment(added []string) (environment, error) {
	// As root, tar would fail for want of the right to give files away.
	env := environment{"TAR_OPTIONS": "--no-same-owner"}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); Inherited(name) {
			env[name] = withoutCredentials(value)
		}
	}
	for _, entry := range added {
		entry, err := ExpandVariable(entry)
		if err != nil {
			return nil, fmt.Errorf("the tools' variables: %w", err)
		}
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env, nil
}

func (e environment) list() (entries []string) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		entries = append(entries, name+"="+e[name])
	}
	return entries
}

// mergeEnv keeps the last value of each name, but all of the JVM's options.
func mergeEnv(entries []string) []string {
	env := environment{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if name == javaOptions && env[name] != "" {
			value = env[name] + " " + value
		}
		env[name] = value
	}
	return env.list()
}
