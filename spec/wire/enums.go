package wire

import "github.com/go-json-experiment/json/jsontext"

// RegistrationState tells whether a registration still holds.
type RegistrationState string

// The values of RegistrationState.
const (
	RegistrationActive  RegistrationState = "active"
	RegistrationRevoked RegistrationState = "revoked"
)

func (RegistrationState) values() []RegistrationState {
	return []RegistrationState{RegistrationActive, RegistrationRevoked}
}
func (r RegistrationState) ordinal() int { return ordinalOf(r) }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (r *RegistrationState) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, r) }

// SourceMode names where the model comes from.
type SourceMode string

// The values of SourceMode.
const (
	SourceHosted SourceMode = "hostedCopilot"
	SourceBYOK   SourceMode = "byok"
)

func (SourceMode) values() []SourceMode { return []SourceMode{SourceHosted, SourceBYOK} }
func (s SourceMode) ordinal() int       { return ordinalOf(s) }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (s *SourceMode) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, s) }

// ReasoningEffort is how hard the model is asked to think.
type ReasoningEffort string

// The values of ReasoningEffort.
const (
	EffortNone    ReasoningEffort = "none"
	EffortMinimal ReasoningEffort = "minimal"
	EffortLow     ReasoningEffort = "low"
	EffortMedium  ReasoningEffort = "medium"
	EffortHigh    ReasoningEffort = "high"
	EffortXHigh   ReasoningEffort = "xhigh"
)

func (ReasoningEffort) values() []ReasoningEffort {
	return []ReasoningEffort{EffortLow, EffortMedium, EffortHigh, EffortXHigh, EffortNone, EffortMinimal}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (r *ReasoningEffort) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, r) }

// ConnectionScope tells who owns a hosted Copilot connection.
type ConnectionScope string

// The values of ConnectionScope.
const (
	ScopePlatform ConnectionScope = "platform"
	ScopeProject  ConnectionScope = "project"
)

func (ConnectionScope) values() []ConnectionScope {
	return []ConnectionScope{ScopePlatform, "", ScopeProject}
}
func (c ConnectionScope) ordinal() int { return ordinalOf(c) }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (c *ConnectionScope) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, c) }

// Purpose is what a grant is for.
type Purpose string

// The values of Purpose.
const (
	PurposeConfigure Purpose = "configure"
	PurposeObserve   Purpose = "observe"
)

func (Purpose) values() []Purpose { return []Purpose{PurposeConfigure, PurposeObserve} }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (p *Purpose) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, p) }

// ProofPurpose is a [Purpose] as a [Proof] and an [Auth] spell it.
type ProofPurpose string

// The values of ProofPurpose.
const (
	ProofConfigure ProofPurpose = "Configure"
	ProofObserve   ProofPurpose = "Observe"
)

func (ProofPurpose) values() []ProofPurpose { return []ProofPurpose{ProofConfigure, ProofObserve} }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (p *ProofPurpose) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, p) }

// GrantState tells whether a grant still holds.
type GrantState string

// The values of GrantState.
const (
	GrantActive   GrantState = "active"
	GrantConsumed GrantState = "consumed"
	GrantRevoked  GrantState = "revoked"
)

func (GrantState) values() []GrantState {
	return []GrantState{GrantActive, GrantConsumed, GrantRevoked}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (g *GrantState) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, g) }

// CredentialKind is the kind of a model credential.
type CredentialKind string

// The values of CredentialKind.
const (
	CredentialGitHubUserAccess CredentialKind = "gitHubUserAccess"
	CredentialBYOKKey          CredentialKind = "byokKey"
)

func (CredentialKind) values() []CredentialKind {
	return []CredentialKind{CredentialGitHubUserAccess, CredentialBYOKKey}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (c *CredentialKind) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, c) }

// DeliveryMode places a turn in the queue. An immediate turn goes first, but interrupts nothing.
type DeliveryMode string

// The values of DeliveryMode.
const (
	DeliveryImmediate DeliveryMode = "immediate"
	DeliveryEnqueue   DeliveryMode = "enqueue"
)

func (DeliveryMode) values() []DeliveryMode {
	return []DeliveryMode{DeliveryImmediate, DeliveryEnqueue}
}
func (d DeliveryMode) ordinal() int { return ordinalOf(d) }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (d *DeliveryMode) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, d) }

// RecoveryMode tells where a session got its history.
type RecoveryMode string

// The values of RecoveryMode.
const (
	RecoveryFresh          RecoveryMode = "fresh"
	RecoveryNativeCache    RecoveryMode = "nativeCache"
	RecoveryJournalRebuild RecoveryMode = "journalRebuild"
)

func (RecoveryMode) values() []RecoveryMode {
	return []RecoveryMode{RecoveryFresh, RecoveryNativeCache, RecoveryJournalRebuild}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (r *RecoveryMode) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, r) }

// ResumeState tells how far a host has come with a resume.
type ResumeState string

// The values of ResumeState.
const (
	ResumeMissing          ResumeState = "missing"
	ResumeBootstrapPresent ResumeState = "bootstrapPresent"
	ResumeActivated        ResumeState = "activated"
)

func (ResumeState) values() []ResumeState {
	return []ResumeState{ResumeMissing, ResumeBootstrapPresent, ResumeActivated}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (r *ResumeState) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, r) }

// PhaseName names a phase of startup.
type PhaseName string

// The values of PhaseName.
const (
	PhaseScheduled  PhaseName = "scheduled"
	PhaseImageReady PhaseName = "imageReady"
	PhaseStarted    PhaseName = "started"
	PhaseConfigured PhaseName = "configured"
	PhaseReady      PhaseName = "ready"
)

func (PhaseName) values() []PhaseName {
	return []PhaseName{PhaseScheduled, PhaseImageReady, PhaseStarted, PhaseConfigured, PhaseReady}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (p *PhaseName) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, p) }

// FailureKind tells which startup budget was missed.
type FailureKind string

// The values of FailureKind.
const (
	FailurePhaseExceeded FailureKind = "phaseExceeded"
	FailureTotalExceeded FailureKind = "totalExceeded"
)

func (FailureKind) values() []FailureKind {
	return []FailureKind{FailurePhaseExceeded, FailureTotalExceeded}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (f *FailureKind) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, f) }

// SandboxState is the state of a sandbox at its provider.
type SandboxState string

// The values of SandboxState.
const (
	SandboxPending  SandboxState = "pending"
	SandboxReady    SandboxState = "ready"
	SandboxFailed   SandboxState = "failed"
	SandboxFinished SandboxState = "finished"
	SandboxAbsent   SandboxState = "absent"
)

func (SandboxState) values() []SandboxState {
	return []SandboxState{SandboxPending, SandboxReady, SandboxFailed, SandboxFinished, SandboxAbsent}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (s *SandboxState) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, s) }
