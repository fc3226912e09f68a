package scripted

import "net/http"

// Name is the model that the default catalog offers. The server answers for
// any name.
const Name = "scripted"

// CatalogEntry is one model of the hosted stand-in.
type CatalogEntry struct {
	ID              string
	MaxPromptTokens int
	Multiplier      float64
	// Efforts lists the reasoning efforts that the model supports.
	Efforts []string
	// Disabled marks a model that the account's policy forbids.
	Disabled bool
}

const maxOutputTokens = 16_000

func (s *Server) serveAccount(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, object{
		"login": "scripted", "copilot_plan": "individual",
		"endpoints": object{"api": s.origin, "telemetry": s.origin},
	})
}

func (s *Server) serveCatalog(w http.ResponseWriter, _ *http.Request) {
	catalog := s.options.Catalog
	if catalog == nil {
		catalog = []CatalogEntry{{ID: Name, MaxPromptTokens: 128_000, Multiplier: 1, Efforts: []string{"low", "medium", "high"}}}
	}
	models := make([]object, len(catalog))
	for i, entry := range catalog {
		models[i] = entry.describe()
	}
	writeJSON(w, object{"object": "list", "data": models})
}

func (e CatalogEntry) describe() object {
	policy := "enabled"
	if e.Disabled {
		policy = "disabled"
	}
	return object{
		"id": e.ID, "name": e.ID, "object": "model", "vendor": "AgentHost", "version": e.ID,
		"model_picker_enabled": true, "preview": false,
		"supported_endpoints": []string{"/chat/completions"},
		"policy":              object{"state": policy, "terms": ""},
		"billing":             object{"is_premium": e.Multiplier > 0, "multiplier": e.Multiplier},
		"capabilities": object{
			"type": "chat", "family": e.ID, "tokenizer": "o200k_base",
			"limits": object{
				"max_prompt_tokens": e.MaxPromptTokens, "max_output_tokens": maxOutputTokens,
				"max_context_window_tokens": e.MaxPromptTokens + maxOutputTokens,
			},
			"supports": object{"streaming": true, "tool_calls": true, "parallel_tool_calls": true, "reasoning_effort": e.Efforts},
		},
	}
}
