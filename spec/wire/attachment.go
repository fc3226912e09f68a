package wire

import (
	"slices"
	"strings"
)

// Attachments are an addition to upstream's protocol, and so are these routes of Events.
const (
	PatternAttachments     = internalSession + "attachments"     // AttachmentsWrite → Attachments; optional
	PatternAttachmentsRead = PatternAttachments + "/{messageId}" // GET → Attachments; optional
)

// Limits on the attachments of one message.
const (
	MaxAttachments     = 20
	MaxAttachmentBytes = 16 << 20 // all together
	// MaxBodyWithAttachments is the limit of a request body that has them, in base64.
	MaxBodyWithAttachments = MaxBodyBytes + (MaxAttachmentBytes>>20*4/3+1)<<20
)

// AttachedFile is a file that belongs to a user's message.
type AttachedFile struct {
	// Name is for people to read, and may be empty. It is never opened.
	Name      string `json:"name"`
	MediaType string `json:"mediaType"`
	Bytes     []byte `json:"bytes"`
}

// AttachedFileInfo describes an [AttachedFile] without its bytes.
type AttachedFileInfo struct {
	Name       string `json:"name"`
	MediaType  string `json:"mediaType"`
	ByteLength int64  `json:"byteLength"`
	SHA256     Hash   `json:"sha256"`
}

// AttachmentsWrite stores all the attachments of a message. Repeating it changes nothing; others under its ID are a conflict.
type AttachmentsWrite struct {
	ContractVersion      int            `json:"contractVersion"`
	MessageID            UUID           `json:"messageId"`
	RuntimeInstanceID    UUID           `json:"runtimeInstanceId"`
	RegistrationRevision int64          `json:"registrationRevision"`
	ExecutionFence       int64          `json:"executionFence"`
	Attachments          []AttachedFile `json:"attachments"`
}

// Attachments lists what Events holds for a message, which may be nothing.
type Attachments struct {
	ContractVersion int                `json:"contractVersion"`
	MessageID       UUID               `json:"messageId"`
	Attachments     []AttachedFileInfo `json:"attachments"`
}

// AttachmentsPath fills [PatternAttachments].
func AttachmentsPath(sessionID string) string { return fill(PatternAttachments, sessionID) }

// AttachmentsReadPath fills [PatternAttachmentsRead].
func AttachmentsReadPath(sessionID string, message UUID) string {
	return fill(PatternAttachmentsRead, sessionID, message.String())
}

// DescribeAttachments keeps their order.
func DescribeAttachments(attachments []AttachedFile) []AttachedFileInfo {
	infos := make([]AttachedFileInfo, len(attachments))
	for i, a := range attachments {
		infos[i] = AttachedFileInfo{a.Name, a.MediaType, int64(len(a.Bytes)), HashBytes(a.Bytes)}
	}
	return infos
}

// Are reports whether the list is that of exactly these attachments.
func (a Attachments) Are(attachments []AttachedFile) bool {
	return slices.Equal(a.Attachments, DescribeAttachments(attachments))
}

// RetryIdentityWith is [SendRequest.RetryIdentity] for a message that may have attachments, which upstream's body cannot hold.
func (r SendRequest) RetryIdentityWith(attachments []AttachedFile) Hash {
	if len(attachments) == 0 {
		return r.RetryIdentity()
	}
	parts := []string{"agenthost.attachments.v1", string(r.RetryIdentity())}
	for _, info := range DescribeAttachments(attachments) {
		parts = append(parts, string(HashText(info.Name)), string(info.SHA256))
	}
	return HashText(strings.Join(parts, "\x00"))
}

// ValidateAttachments checks their number, their size and their names, but not what they hold.
func ValidateAttachments(attachments []AttachedFile) error {
	if len(attachments) > MaxAttachments {
		return Errorf(CodeAttachmentInvalid, "there are %d attachments; the limit is %d", len(attachments), MaxAttachments)
	}
	total := 0
	for i, a := range attachments {
		switch total += len(a.Bytes); {
		case len(a.Name) > MaxIdentifierLength:
			return Errorf(CodeAttachmentInvalid, "the name of attachment %d has more than %d bytes", i+1, MaxIdentifierLength)
		case len(a.Bytes) == 0:
			return Errorf(CodeAttachmentInvalid, "the attachment %q is empty", a.Name)
		case total > MaxAttachmentBytes:
			return Errorf(CodeAttachmentInvalid, "with %q, the attachments have more than %d MiB", a.Name, MaxAttachmentBytes>>20)
		}
	}
	return nil
}
