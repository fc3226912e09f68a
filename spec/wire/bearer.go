package wire

// SessionClaim is an addition to a bearer, by which its issuer confines it to one session.
// It is not OpenID Connect's sid, which names a login.
type SessionClaim struct {
	Session UUID `json:"agenthost_session"`
}
