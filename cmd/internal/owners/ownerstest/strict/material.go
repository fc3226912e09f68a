package strict

import (
	"bytes"
	"cmp"
	"path"
	"regexp"

	"github.com/google/uuid"
)

// The records of SessionMaterialContracts.cs.
type (
	materialWrite struct {
		version
		EventID uuid.UUID `json:"eventId"`
		instance
		ExecutionFence int64 `json:"executionFence"`
		kind
		Bytes           []byte  `json:"bytes"`
		Role            *string `json:"role"`
		SDKVersion      string  `json:"sdkVersion"`
		ModelID         string  `json:"modelId"`
		MaxPromptTokens int64   `json:"maxPromptTokens,omitzero"`
	}
	kind struct {
		Kind string `json:"kind" enum:"turnContent,sdkCache,remoteToolResult,runtimeConfiguration"`
	}
	ack struct {
		version
		Identity  identity  `json:"identity"`
		EventID   uuid.UUID `json:"eventId"`
		Position  int64     `json:"position"`
		Reference reference `json:"reference"`
	}
	reference struct {
		Key        string          `json:"key"`
		Purpose    string          `json:"purpose"`
		ByteLength int64           `json:"byteLength"`
		Material   materialBinding `json:"material"`
	}
	materialBinding struct {
		version
		kind
		TenantID string `json:"tenantId"`
		SHA256   string `json:"sha256"`
		instance
		ExecutionFence int64 `json:"executionFence"`
		madeWith
	}
	// madeWith is what a cache must share with the source that takes it up.
	madeWith struct {
		AcceptedSelectionHash   string `json:"acceptedSelectionHash"`
		SDKVersion              string `json:"sdkVersion"`
		RuntimeVersion          string `json:"runtimeVersion"`
		ModelSelectionReference string `json:"modelSelectionReference"`
		ModelID                 string `json:"modelId"`
		selection
	}
	materialRead struct {
		Material ack    `json:"material"`
		Bytes    []byte `json:"bytes"`
	}
)

var turnContent, sdkCache, configuration = kind{"turnContent"}, kind{"sdkCache"}, kind{"runtimeConfiguration"}

func (f facts) madeWith() madeWith {
	return madeWith{f.AcceptedSelectionHash, f.SDKVersion, f.RuntimeVersion, f.ModelSelectionReference, f.ModelID, f.selection}
}

var identifier = regexp.MustCompile(`^[A-Za-z0-9._:-]{1,256}$`)

func (u *Upstream) writeMaterial(c *call, w materialWrite) (ack, error) {
	r, source, role := u.current.registration, u.current.source, *cmp.Or(w.Role, new(""))
	stored, err := forwardIf[ack](c, w, u.requireCurrent(w.RuntimeInstanceID,
		require("SessionMaterialContracts.cs Validate", "session_material_invalid", holds{
			"a version and an ID":    w.version == v1 && w.EventID != uuid.Nil,
			"1 byte to 1 MiB":        len(w.Bytes) >= 1 && len(w.Bytes) <= 1<<20,
			"a role for a turn only": w.kind == turnContent && (role == "user" || role == "assistant") || w.kind != turnContent && w.Role == nil,
			"the kind's route":       (w.kind == configuration) == (path.Base(c.URL.Path) == "runtime-configuration"),
			"identifiers":            identifier.MatchString(w.SDKVersion) && identifier.MatchString(w.ModelID) && identifier.MatchString(source.RuntimeVersion),
		}),
		require("SessionMaterialStore.cs WriteAsync", "runtime_material_binding_invalid", holds{
			"the registration":      w.instance == r.instance() && w.ExecutionFence == r.Binding.ExecutionFence && c.PathValue("session") == r.Binding.SessionID,
			"the registered source": w.SDKVersion == source.SDKVersion && w.ModelID == source.ModelID && w.MaxPromptTokens == source.MaxPromptTokens,
		})))
	if err == nil {
		embedded := stored.Reference.Material
		stored.Reference.Material = materialBinding{v1, w.kind, r.Binding.TenantID, hash(string(w.Bytes)), w.instance, w.ExecutionFence, source.madeWith()}
		u.material[w.EventID] = stored
		u.bindings.Store(encode(web, embedded), encode(web, stored.Reference.Material))
	}
	return stored, err
}

// toUpstream gives every material's binding in a text of the embedded owners the form that Events gave it, which has the pins.
func (u *Upstream) toUpstream(text []byte) []byte {
	for embedded, upstream := range u.bindings.Range {
		text = bytes.ReplaceAll(text, []byte(embedded.(string)), []byte(upstream.(string)))
	}
	return text
}

func (u *Upstream) toEmbedded(text []byte) []byte {
	for embedded, upstream := range u.bindings.Range {
		text = bytes.ReplaceAll(text, []byte(upstream.(string)), []byte(embedded.(string)))
	}
	return text
}

// wrote reports whether Events gave this acknowledgment to the host of a registration, for material of a kind.
func (u *Upstream) wrote(r registration, k kind, a ack) bool {
	return u.stored(k, a) && a.Reference.Material.instance == r.instance()
}

func (u *Upstream) stored(k kind, a ack) bool {
	return a.Reference.Material.kind == k && same(a, u.material[a.EventID])
}
