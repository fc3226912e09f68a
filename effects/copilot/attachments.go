package copilot

import (
	"encoding/base64"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/agenthost/agenthost/spec/wire"
)

// blobs never names a file: the runtime would read any path, with no hook.
func blobs(attachments []wire.AttachedFile) (all []sdk.Attachment) {
	for _, a := range attachments {
		all = append(all, &sdk.AttachmentBlob{Data: new(base64.StdEncoding.EncodeToString(a.Bytes)), MIMEType: a.MediaType, DisplayName: &a.Name})
	}
	return all
}
