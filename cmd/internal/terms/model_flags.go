package terms

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"unicode"

	"github.com/agenthost/agenthost/spec/wire"
)

// modelFlags choose the model.
type modelFlags struct {
	ModelURL        string                `group:"Model" placeholder:"URL" help:"The provider's base URL: https, or http on loopback. Without it a scripted model answers."`
	Model           string                `group:"Model" with:"model-url" placeholder:"NAME" help:"The provider's name for the model."`
	ModelKeyEnv     string                `group:"Model" with:"model-url" placeholder:"NAME" help:"Environment variable that holds the key. Tools never see it. Omit it if the server needs none."`
	Provider        wire.ProviderType     `group:"Model" with:"model-url" enum:"openai,azure,anthropic" default:"openai" placeholder:"TYPE" help:"The API that the model speaks: openai (default, also for compatible servers), azure or anthropic."`
	WireAPI         *wire.ProviderAPI     `group:"Model" with:"model" enum:"completions,responses" placeholder:"API" help:"OpenAI's completions API (default), or responses (default for models that need it)."`
	AzureAPIVersion string                `group:"Model" with:"model-url" placeholder:"VERSION" help:"A dated Azure API version. Default: the v1 API, or 2024-10-21 for a deployment's URL."`
	ModelHeader     []string              `group:"Model" with:"model-url" pair:":" placeholder:"'NAME: VALUE'" sep:"none" help:"Add a header to model requests. A $$VARIABLE in the value is read from the environment, and kept as secret as the key; $$$$ is a dollar sign. May be repeated."`
	ModelFamily     string                `group:"Model" with:"model" placeholder:"NAME" help:"The well-known model behind --model, such as gpt-5.4. It chooses the tools, prompts, limits and API."`
	MaxOutputTokens *int                  `group:"Model" with:"model" placeholder:"N" help:"Limit on each response. One that reaches it is continued."`
	Vision          *bool                 `group:"Model" with:"model" negatable:"" help:"Whether the model takes images. Default: they are sent unless the provider refuses them."`
	AllowHTTP       bool                  `group:"Model" with:"model-url" help:"Permit plain http beyond loopback. The key and the conversation then travel unencrypted."`
	ReasoningEffort *wire.ReasoningEffort `group:"Model" with:"model" enum:"none,minimal,low,medium,high,xhigh" placeholder:"LEVEL" help:"none, minimal, low, medium, high or xhigh. By default the runtime chooses, for models that it knows. In chat completions, none leaves it to the provider."`
	Hosted          bool                  `group:"Model" with:"model-url" help:"Use GitHub Copilot: the key is a GitHub token, and --model-url is https://api.github.com."`
	Scripted        bool                  `group:"Model" keep:"no" help:"Let the scripted model answer this once, even where a real one is remembered or configured."`
}

// model checks the flags, and reads the variables that they name.
func (f *modelFlags) model() (Model, error) {
	// The host trims its settings, and must hash the same text as the owners.
	m := Model{
		URL: strings.TrimSpace(f.ModelURL), Name: strings.TrimSpace(f.Model), Hosted: f.Hosted,
		Provider: f.Provider, API: orZero(f.WireAPI), AzureAPIVersion: strings.TrimSpace(f.AzureAPIVersion), Effort: orZero(f.ReasoningEffort),
		Headers: map[string]string{},
		Options: wire.ModelOptions{
			Family: strings.TrimSpace(f.ModelFamily), MaxOutputTokens: orZero(f.MaxOutputTokens), Vision: f.Vision, AllowHTTP: f.AllowHTTP,
			SecretHeaders: map[string]wire.Secret{},
		},
	}
	switch { // The URL is not shown, since it may hold a key.
	case m.URL != "" && f.Scripted:
		return m, errors.New("give --scripted or --model-url, not both")
	case m.URL != "" && !wire.ValidModelURL(m.URL, true):
		return m, errors.New("--model-url must be " + wire.ModelURLRule)
	case m.URL != "" && !wire.ValidModelURL(m.URL, f.AllowHTTP):
		return m, errors.New("--model-url must be https, or http on loopback; --allow-http lets the key and the conversation travel unencrypted")
	case m.URL != "" && m.Name == "":
		return m, errors.New("--model-url needs --model")
	case m.URL != "" && f.Hosted && f.ModelKeyEnv == "":
		return m, errors.New("--hosted needs --model-key-env")
	case f.Hosted && (len(f.ModelHeader) > 0 || m.Options.Family != "" || f.AllowHTTP):
		return m, errors.New("--model-header, --model-family and --allow-http are for a provider of your own, not for --hosted")
	}
	var err error
	m.Key, err = f.key()
	for _, header := range f.ModelHeader {
		err = errors.Join(err, addHeader(&m, header))
	}
	return m, errors.Join(err, inRange("--max-output-tokens", f.MaxOutputTokens, 1, wire.MaxOutputTokensLimit))
}

func (f *modelFlags) key() (wire.Secret, error) {
	key := strings.TrimSpace(os.Getenv(f.ModelKeyEnv))
	if f.ModelKeyEnv != "" && key == "" {
		// The flag's value is not shown, since people pass the key itself by mistake.
		return "", errors.New("the variable that --model-key-env names is not set, or is empty; give its name, not the key, and export it")
	}
	if strings.ContainsFunc(key, unicode.IsControl) {
		return "", errors.New("the variable that --model-key-env names holds a line break or another control character")
	}
	return wire.Secret(key), nil
}

// HasVariable reports whether a header's value names a variable.
func HasVariable(text string) (found bool) {
	os.Expand(text, func(variable string) string {
		found = found || variable != "$"
		return ""
	})
	return found
}

// addHeader shows no part of a value in its errors.
func addHeader(m *Model, header string) (err error) {
	name, value, found := strings.Cut(header, ":")
	if name = http.CanonicalHeaderKey(strings.TrimSpace(name)); !found || !wire.ValidHeaderName(name) {
		return errors.New("--model-header must be 'Name: value', and the name " + wire.HeaderNameRule)
	}
	secret := HasVariable(value)
	value = strings.TrimSpace(os.Expand(value, func(variable string) string {
		if variable == "$" {
			return variable
		}
		content := strings.TrimSpace(os.Getenv(variable))
		if content == "" {
			err = fmt.Errorf("--model-header %s names a variable that is not set, or is empty; export it, or write $$ for a dollar sign", name)
		}
		return content
	}))
	switch {
	case err != nil:
	case value == "" || strings.ContainsFunc(value, unicode.IsControl):
		err = fmt.Errorf("--model-header %s needs a value of one line, with no control character", name)
	case m.Headers[name] != "" || m.Options.SecretHeaders[name] != "":
		err = fmt.Errorf("--model-header %s is given twice", name)
	case secret:
		m.Options.SecretHeaders[name] = wire.Secret(value)
	default:
		m.Headers[name] = value
	}
	return err
}
