package sandbox

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSettingsBytes is far above any real file of a package manager's settings.
const maxSettingsBytes = 1 << 20

// settingsFiles keep a person's registry mirrors next to their tokens. Tools get
// a copy at the same place in their own home, with only what is named here. As
// a file it yields to a project's own settings, which a variable would not.
var settingsFiles = []struct {
	path string
	keep func(text string) string
}{
	{".npmrc", keepLines(``, `(@[\w.-]+:)?registry|cafile`)},
	{".yarnrc.yml", keepYarnRegistries},
	{".config/pip/pip.conf", keepPip},
	{".pip/pip.conf", keepPip},
	{".config/uv/uv.toml", keepLines(`pip|\[index\]`, `(extra-)?index-url|name|url|default|explicit|native-tls`)},
	{".config/go/env", keepLines(``, `GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE|FLAGS|TOOLCHAIN)`)},
	{".cargo/config.toml", keepLines(`(source|registries)\.[\w"'-]+|http`, `replace-with|registry|index|protocol|cainfo`)},
	{".m2/settings.xml", keepMavenMirrors},
}

var keepPip = keepLines(`global|install`, `(extra[-_])?index[-_]url|trusted[-_]host|cert`)

var (
	// caSetting finds the CA bundles that the kept lines name.
	caSetting = regexp.MustCompile(`(?mi)^(?:cafile|cert|cainfo)\s*[=:]\s*["']?(/[^"'\n]*)`)
	// trailingComment may hold anything, an old token too.
	trailingComment = regexp.MustCompile(`\s+[#;].*`)
)

// keepLines filters a file of sections and keys, both given as patterns.
func keepLines(sections, keys string) func(string) string {
	return func(text string) string {
		section, key := regexp.MustCompile(`(?i)^\[(`+sections+`)\]$`), regexp.MustCompile(`(?i)^("?(`+keys+`)"?)\s*[=:]`)
		var kept strings.Builder
		inSection, inValue := true, false
		for raw := range strings.Lines(text) {
			line := strings.TrimSpace(trailingComment.ReplaceAllString(raw, ""))
			switch {
			case strings.HasPrefix(line, "["):
				inSection, inValue = section.MatchString(line), false
				if !inSection {
					continue
				}
			case inValue && raw != strings.TrimLeft(raw, " \t") && !strings.Contains(line, " ") && !strings.Contains(line, "="):
				line = "  " + line // A list goes on.
			case inValue && line == "]":
			default:
				if inValue = inSection && key.MatchString(line); !inValue {
					continue
				}
			}
			kept.WriteString(withoutCredentials(line) + "\n")
		}
		return kept.String()
	}
}

// keepYarnRegistries keeps the indentation, which says whose registry a line names.
func keepYarnRegistries(text string) string {
	registry, scope := regexp.MustCompile(`^\s*npmRegistryServer:`), regexp.MustCompile(`^\s*["']?[\w@.-]+["']?:$`)
	var kept strings.Builder
	inScopes := false
	for raw := range strings.Lines(text) {
		line := strings.TrimRight(trailingComment.ReplaceAllString(raw, ""), " \t\r\n")
		top := line != "" && line[0] != ' ' && line[0] != '#'
		if top {
			inScopes = line == "npmScopes:"
		}
		if (top || inScopes) && registry.MatchString(line) || inScopes && scope.MatchString(line) {
			kept.WriteString(withoutCredentials(line) + "\n")
		}
	}
	return kept.String()
}

func keepMavenMirrors(text string) string {
	var settings struct {
		XMLName xml.Name `xml:"settings"`
		Mirrors []struct {
			ID  string `xml:"id"`
			URL string `xml:"url"`
			Of  string `xml:"mirrorOf"`
		} `xml:"mirrors>mirror"`
	}
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	if decoder.Decode(&settings) != nil || len(settings.Mirrors) == 0 {
		return ""
	}
	for i, mirror := range settings.Mirrors {
		settings.Mirrors[i].URL = withoutCredentials(mirror.URL)
	}
	kept, _ := xml.Marshal(settings) // It holds only strings.
	return string(kept)
}

// copyMirrors returns the CA bundles that the copies name.
func (j *Jail) copyMirrors(personsHome string) (bundles []string, err error) {
	// Tools have been in this home, so no link in it is followed out of it.
	home, err := os.OpenRoot(j.home)
	if err != nil {
		return nil, err
	}
	defer func() { _ = home.Close() }()
	for _, file := range settingsFiles {
		text := j.readSettings(filepath.Join(personsHome, file.path))
		if text == "" {
			continue
		}
		kept := file.keep(text)
		for _, match := range caSetting.FindAllStringSubmatch(kept, -1) {
			bundles = append(bundles, match[1])
		}
		// Where a tool has put something in the way, it has only itself to blame.
		if home.RemoveAll(file.path) == nil && kept != "" && home.MkdirAll(filepath.Dir(file.path), 0o700) == nil {
			_ = home.WriteFile(file.path, []byte(kept), 0o600)
		}
	}
	return bundles, nil
}

// readSettings is empty for a file that is missing, or that tools could have written.
func (j *Jail) readSettings(path string) string {
	path, err := j.policy.resolve(path)
	if err != nil || j.policy.isWritable(path) {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(transform.NewReader(io.LimitReader(file, maxSettingsBytes), unicode.BOMOverride(transform.Nop)))
	return string(text)
}
