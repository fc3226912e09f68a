package wire

import "reflect"

// Grant is Identity's receipt for a configure or observe authority. It holds no secret.
type Grant struct {
	GrantID              UUID       `json:"grantId"`
	RuntimeInstanceID    UUID       `json:"runtimeInstanceId"`
	RegistrationRevision int64      `json:"registrationRevision"`
	Revision             int64      `json:"revision"`
	Issuer               string     `json:"issuer"`
	Purpose              Purpose    `json:"purpose"`
	Audience             string     `json:"audience"`
	State                GrantState `json:"state"`
	ConfigurationHash    Hash       `json:"configurationHash"`
	ExpiresAt            Time       `json:"expiresAt"`
	RecordedAt           Time       `json:"recordedAt"`
}

// Auth returns the proof of holding the grant, with no operation ID.
func (g Grant) Auth(credential Secret) Auth {
	return Auth{
		GrantID:             g.GrantID,
		RuntimeInstanceID:   g.RuntimeInstanceID,
		Revision:            g.Revision,
		Purpose:             ProofPurpose(upperFirst(string(g.Purpose))),
		Audience:            g.Audience,
		ConfigurationHash:   g.ConfigurationHash,
		CredentialValue:     credential,
		CredentialExpiresAt: g.ExpiresAt,
	}
}

// Auth proves that the sender holds a grant. OperationID is nil unless the call changes the grant.
type Auth struct {
	GrantID             UUID         `json:"grantId"`
	RuntimeInstanceID   UUID         `json:"runtimeInstanceId"`
	Revision            int64        `json:"revision"`
	Purpose             ProofPurpose `json:"purpose"`
	Audience            string       `json:"audience"`
	ConfigurationHash   Hash         `json:"configurationHash"`
	CredentialValue     Secret       `json:"credentialValue"`
	CredentialExpiresAt Time         `json:"credentialExpiresAt"`
	OperationID         UUID         `json:"operationId"`
}

// VerifyPendingRequest asks whether a delivered configure grant is still unspent.
type VerifyPendingRequest struct {
	GrantID             UUID   `json:"grantId"`
	RuntimeInstanceID   UUID   `json:"runtimeInstanceId"`
	Revision            int64  `json:"revision"`
	Audience            string `json:"audience"`
	ConfigurationHash   Hash   `json:"configurationHash"`
	CredentialValue     Secret `json:"credentialValue"`
	CredentialExpiresAt Time   `json:"credentialExpiresAt"`
	DeliveryOperationID UUID   `json:"deliveryOperationId"`
}

// Exchange answers an exchange or a rotation. A replay carries no credential.
type Exchange struct {
	Receipt         Grant   `json:"receipt"`
	CredentialValue *Secret `json:"credentialValue"`
	IsReplay        bool    `json:"isReplay"`
}

// ModelSessionPurpose is the purpose of every [ModelGrant].
const ModelSessionPurpose = "model-session"

// ModelGrantRequest asks for the authority to use the bound model.
type ModelGrantRequest struct {
	RuntimeInstanceID UUID `json:"runtimeInstanceId"`
	OperationID       UUID `json:"operationId"`
}

// ModelGrant is Identity's receipt for the authority to redeem the model credential.
type ModelGrant struct {
	GrantID                 string              `json:"grantId"`
	Revision                int64               `json:"revision"`
	RuntimeInstanceID       UUID                `json:"runtimeInstanceId"`
	RegistrationRevision    int64               `json:"registrationRevision"`
	ModelSelectionReference string              `json:"modelSelectionReference"`
	CredentialReference     CredentialReference `json:"credentialReference"`
	Purpose                 string              `json:"purpose"`
	ExpiresAt               Time                `json:"expiresAt"`
	SourceMode              SourceMode          `json:"sourceMode,omitzero"`
	ConnectionID            UUID                `json:"connectionId,omitzero"`
	ConnectionRevision      int64               `json:"connectionRevision,omitzero"`
	CredentialKind          CredentialKind      `json:"credentialKind,omitzero"`
	Extra
}

// Equal reports whether both are the same in every member.
func (g ModelGrant) Equal(other ModelGrant) bool { return reflect.DeepEqual(&g, &other) }

// ModelReceiptRequest presents a model grant, to redeem or to verify it.
type ModelReceiptRequest struct {
	Receipt ModelGrant `json:"receipt"`
}

// ModelCredential is a redeemed model grant.
type ModelCredential struct {
	Receipt   ModelGrant `json:"receipt"`
	ExpiresAt Time       `json:"expiresAt"`
	Value     Secret     `json:"value"`
}
