// Package attachment decides which files may go with a prompt: images, known by their bytes.
package attachment

import (
	"bytes"
	"image"
	// The formats that every provider takes.
	_ "image/gif"
	_ "image/jpeg"
	_ "image/png"
	"slices"

	_ "golang.org/x/image/webp" // The last of those formats.

	"github.com/agenthost/agenthost/spec/wire"
)

// MediaTypes are those that an attachment can have.
var MediaTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// maxPixels bounds the memory in which the runtime shrinks an image. An 8K screen has 33 million.
const maxPixels = 100_000_000

// Identify gives each attachment the media type of its bytes, whatever it claimed to have.
// It refuses what the runtime would quietly replace with a note to the model.
func Identify(attachments []wire.AttachedFile) error {
	if err := wire.ValidateAttachments(attachments); err != nil {
		return err
	}
	for i, a := range attachments {
		size, format, err := image.DecodeConfig(bytes.NewReader(a.Bytes))
		switch attachments[i].MediaType = "image/" + format; {
		case !slices.Contains(MediaTypes, attachments[i].MediaType):
			return wire.Errorf(wire.CodeAttachmentInvalid, "%q is not a PNG, JPEG, GIF or WebP image", a.Name)
		case err != nil:
			return wire.Errorf(wire.CodeAttachmentInvalid, "%q is damaged: %w", a.Name, err)
		case size.Width*size.Height > maxPixels:
			return wire.Errorf(wire.CodeAttachmentInvalid, "%q has %d by %d pixels; the limit is %d million", a.Name, size.Width, size.Height, maxPixels/1_000_000)
		}
	}
	return nil
}
