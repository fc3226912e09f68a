package strict

import (
	"cmp"
	"fmt"
	"net/url"
	"time"

	"github.com/google/uuid"
)

// The records of RuntimeBootstrapHttpContracts.cs.
type (
	grant struct {
		GrantID uuid.UUID `json:"grantId"`
		instance
		Revision          int64     `json:"revision"`
		Issuer            string    `json:"issuer"`
		Purpose           string    `json:"purpose" enum:"configure,observe"`
		Audience          string    `json:"audience"`
		State             string    `json:"state" enum:"active,consumed,revoked"`
		ConfigurationHash string    `json:"configurationHash"`
		ExpiresAt         time.Time `json:"expiresAt"`
		RecordedAt        time.Time `json:"recordedAt"`
	}
	held struct {
		GrantID           uuid.UUID `json:"grantId"`
		RuntimeInstanceID uuid.UUID `json:"runtimeInstanceId"`
		Revision          int64     `json:"revision"`
		Audience          string    `json:"audience"`
		secret
	}
	secret struct {
		ConfigurationHash   string    `json:"configurationHash"`
		CredentialValue     string    `json:"credentialValue"`
		CredentialExpiresAt time.Time `json:"credentialExpiresAt"`
	}
	pendingProof struct {
		held
		DeliveryOperationID uuid.UUID `json:"deliveryOperationId"`
	}
	proof struct {
		held
		Purpose     string    `json:"purpose"`
		OperationID uuid.UUID `json:"operationId"`
	}
	exchanged struct {
		Receipt         grant   `json:"receipt"`
		CredentialValue *string `json:"credentialValue"`
		IsReplay        bool    `json:"isReplay"`
	}
	operation struct {
		RuntimeInstanceID uuid.UUID `json:"runtimeInstanceId"`
		OperationID       uuid.UUID `json:"operationId"`
	}
	modelGrant struct {
		GrantID  string `json:"grantId"`
		Revision int64  `json:"revision"`
		instance
		ModelSelectionReference string    `json:"modelSelectionReference"`
		CredentialReference     secretRef `json:"credentialReference"`
		Purpose                 string    `json:"purpose"`
		ExpiresAt               time.Time `json:"expiresAt"`
		SourceMode              string    `json:"sourceMode,omitzero" enum:"hostedCopilot,byok"`
		ConnectionID            uuid.UUID `json:"connectionId,omitzero"`
		ConnectionRevision      int64     `json:"connectionRevision,omitzero"`
		CredentialKind          string    `json:"credentialKind,omitzero" enum:"gitHubUserAccess,byokKey"`
	}
	modelProof struct {
		Receipt modelGrant `json:"receipt"`
	}
	modelCredential struct {
		modelProof
		ExpiresAt time.Time `json:"expiresAt"`
		Value     string    `json:"value"`
	}
)

// The embedded Identity compares secrets, audiences and states. The rules here are those that it lacks.

func (u *Upstream) verifyPending(c *call, p pendingProof) (grant, error) {
	return forwardIf[grant](c, p, u.requireCurrent(p.RuntimeInstanceID,
		require("RuntimeGrantAuthority.cs VerifyPendingBootstrapCoreAsync", "runtime_pending_delivery_invalid", holds{
			"a delivery that the host has not acknowledged": p.DeliveryOperationID != uuid.Nil && p.DeliveryOperationID == u.current.delivery,
		})))
}

func (u *Upstream) consume(c *call, p proof) (grant, error) {
	return forwardIf[grant](c, p, u.operate(c, p, "Configure"))
}

func (u *Upstream) exchange(c *call, p proof) (exchanged, error) { return u.issue(c, p, "Configure") }
func (u *Upstream) rotate(c *call, p proof) (exchanged, error)   { return u.issue(c, p, "Observe") }

func (u *Upstream) issue(c *call, p proof, purpose string) (exchanged, error) {
	issued, err := forwardIf[exchanged](c, p, u.operate(c, p, purpose))
	if err == nil {
		u.current.observe = issued.Receipt
	}
	return issued, err
}

func (u *Upstream) revoke(c *call, p proof) (grant, error) {
	revoked, err := forwardIf[grant](c, p, u.operate(c, p, p.Purpose))
	if err == nil {
		u.current.observe = revoked
	}
	return revoked, err
}

// operate admits a change of a grant. An operation's ID stands for one request for good.
func (u *Upstream) operate(c *call, p proof, purpose string) error {
	request := fmt.Sprint(c.URL.Path, p.GrantID, p.RuntimeInstanceID, p.Revision, p.Purpose, p.Audience, p.ConfigurationHash)
	u.operations[p.OperationID] = cmp.Or(u.operations[p.OperationID], request)
	return u.requireCurrent(p.RuntimeInstanceID,
		require("RuntimeGrantAuthority.cs CaptureProof", "runtime_purpose_invalid", holds{"the route's purpose": p.Purpose == purpose}),
		require("RuntimeGrantAuthority.cs RequireDeliveryAsync", "runtime_delivery_pending", holds{"an acknowledged delivery": u.current.delivery == uuid.Nil}),
		require("RuntimeGrantAuthority.cs ReadOperationAsync", "runtime_operation_conflict", holds{
			"an operation ID of its own": p.OperationID != uuid.Nil && u.operations[p.OperationID] == request,
		}))
}

func (u *Upstream) verifySource(c *call, p proof) (grant, error) {
	return forwardIf[grant](c, p, u.requireLive(p))
}

// requireLive accepts only the latest revision of the observe grant, even for usage that is owed.
func (u *Upstream) requireLive(p proof) error {
	g := u.current.observe
	return u.requireCurrent(p.RuntimeInstanceID, require("RuntimeGrantAuthority.cs VerifySourceCoreAsync", "runtime_grant_stale", holds{
		"the observe grant":   p.Purpose == "Observe" && p.GrantID == g.GrantID,
		"its latest revision": p.Revision == g.Revision && g.State == "active",
		"no expiry":           g.ExpiresAt.After(time.Now()) && p.CredentialExpiresAt.After(time.Now()),
	}))
}

// requireWriter is what Orchestrator asks of every write.
func (u *Upstream) requireWriter(p proof) error {
	audience, err := url.Parse(p.Audience)
	return cmp.Or(require("RuntimeUsageSourceOwner.cs ExecuteWriteAsync", "runtime_source_proof_invalid", holds{
		"no operation ID":          p.OperationID == uuid.Nil,
		"the observation endpoint": err == nil && audience.Path == "/internal/runtime/observations" && p.Audience == u.current.registration.Binding.ObservationEndpoint,
	}), u.requireLive(p))
}

func (u *Upstream) grantModel(c *call, asked operation) (modelGrant, error) {
	return forwardIf[modelGrant](c, asked, u.requireCurrent(asked.RuntimeInstanceID))
}
