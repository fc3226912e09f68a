package collect

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	maxRequestBytes = 65_536
	maxOutputs      = 32
	maxNameLength   = 128
	maxPathLength   = 512
	maxTextLength   = 512
	maxTotalBytes   = 64 << 20
)

var identifier = regexp.MustCompile(`^[A-Za-z0-9._:-]+$`)

// operation names the work. Every receipt echoes it.
type operation struct {
	OperationID        wire.UUID  `json:"operationId"`
	ImmutableHash      string     `json:"immutableHash"`
	RequestFingerprint string     `json:"requestFingerprint"`
	Checkpoint         checkpoint `json:"checkpoint"`
}

type checkpoint struct {
	wire.SessionIdentity
	CheckpointID          string `json:"checkpointId"`
	WorkPlanID            string `json:"workPlanId"`
	StepID                string `json:"stepId"`
	CheckpointRevision    int64  `json:"checkpointRevision"`
	DecisionStateVersion  int64  `json:"decisionStateVersion"`
	ExecutionFence        int64  `json:"executionFence"`
	AcceptedSelectionHash string `json:"acceptedSelectionHash"`
}

// output is a file that the build says it makes.
type output struct {
	Name         string `json:"name"`
	RelativePath string `json:"relativePath"`
	Required     bool   `json:"required"`
	MaximumBytes int64  `json:"maximumBytes"`
}

// request is what both collectors are told.
type request struct {
	operation
	WorkspaceMountPath string   `json:"workspaceMountPath"`
	Outputs            []output `json:"outputs"`
}

// decodeRequest reads the REQ argument: base64url, with or without padding.
func decodeRequest[T interface{ validate() error }](arg string) (T, error) {
	var req T
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(arg, "="))
	if err != nil {
		return req, errRequest.because("REQ is not base64url: %w", err)
	}
	if len(text) > maxRequestBytes {
		return req, errRequest.because("REQ has %d bytes of JSON, and the limit is %d", len(text), maxRequestBytes)
	}
	if err := json.Unmarshal(text, &req, json.RejectUnknownMembers(true)); err != nil {
		return req, errRequest.because("%w", err)
	}
	if err := req.validate(); err != nil {
		return req, errRequest.because("%w", err)
	}
	return req, nil
}

// need is one rule of a validation.
func need(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// needText is the rule for a name or an opaque ID. As upstream does, it counts
// UTF-16 units.
func needText(member, value string, maxLength int) error {
	return need(strings.TrimSpace(value) != "" && len(utf16.Encode([]rune(value))) <= maxLength && !strings.ContainsFunc(value, unicode.IsControl),
		"%s must have 1 to %d characters and no control character", member, maxLength)
}

func (o operation) validate() error {
	digest, prefixed := strings.CutPrefix(o.ImmutableHash, "sha256:")
	c := o.Checkpoint
	return errors.Join(
		need(o.OperationID != wire.UUID{}, "operationId is required"),
		need(prefixed && wire.Hash(digest).Valid(), "immutableHash must be sha256: and 64 lowercase hex digits"),
		need(identifier.MatchString(o.RequestFingerprint), "requestFingerprint must match %s", identifier),
		needText("checkpoint.projectId", c.ProjectID, maxTextLength),
		needText("checkpoint.runId", c.RunID, maxTextLength),
		needText("checkpoint.sessionId", c.SessionID, maxTextLength),
		needText("checkpoint.checkpointId", c.CheckpointID, maxTextLength),
		needText("checkpoint.workPlanId", c.WorkPlanID, maxTextLength),
		needText("checkpoint.stepId", c.StepID, maxTextLength),
		needText("checkpoint.acceptedSelectionHash", c.AcceptedSelectionHash, maxTextLength),
		need(min(c.CheckpointRevision, c.DecisionStateVersion, c.ExecutionFence) >= 0, "checkpoint has a negative number"),
	)
}

func (r request) validateWithin(totalBytes int64) error {
	if n := len(r.Outputs); n < 1 || n > maxOutputs {
		return fmt.Errorf("outputs must have 1 to %d entries", maxOutputs)
	}
	errs := []error{
		r.validate(),
		need(path.IsAbs(r.WorkspaceMountPath) && isRelative(strings.Trim(r.WorkspaceMountPath, "/")),
			"workspaceMountPath must be an absolute path below /, with no . or .. in it"),
	}
	names, paths := map[string]bool{}, map[string]bool{}
	for i, o := range r.Outputs {
		member := fmt.Sprintf("outputs[%d]", i)
		errs = append(errs,
			needText(member+".name", o.Name, maxNameLength),
			needText(member+".relativePath", o.RelativePath, maxPathLength),
			need(isRelative(o.RelativePath) && !strings.ContainsAny(o.RelativePath, `\:`),
				`%s.relativePath must have no \ or : and no empty, . or .. segment`, member),
			need(o.MaximumBytes >= 1 && o.MaximumBytes <= totalBytes, "%s.maximumBytes must be 1 to %d", member, totalBytes),
			need(!names[o.Name] && !paths[o.RelativePath], "%s repeats a name or a path", member),
		)
		names[o.Name], paths[o.RelativePath] = true, true
	}
	return errors.Join(errs...)
}

// isRelative reports whether p is UTF-8 and names something below a directory.
func isRelative(p string) bool {
	return fs.ValidPath(p) && p != "." && !strings.ContainsRune(p, 0)
}
