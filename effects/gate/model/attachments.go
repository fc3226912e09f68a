package model

import (
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

// An answer without the images of its prompt would be to another question, so neither the runtime nor a repair may leave one out.

// opensWithImages reports whether the prompt has images, and the model has yet to respond to it.
func (t *turn) opensWithImages() bool { return t.attached > 0 && t.recorded().ending == unended }

// refusedAttachments reports whether the provider will not take them.
func (t *turn) refusedAttachments(f *fault) bool { return t.opensWithImages() && f.blamesImages() }

// checkAttachments finds one that the runtime could not decode. It drops those without a word.
func (t *turn) checkAttachments(r *request) error {
	if r.compacting || !t.opensWithImages() {
		return nil
	}
	missing := t.attached
	for _, p := range slices.Backward(r.pieces()) {
		if p.byModel {
			break
		}
		if p.kind == imagePiece {
			missing--
		}
	}
	if missing > 0 {
		return wire.Errorf(wire.CodeAttachmentInvalid, "the runtime could not use %d of the %d images; such a file is most often cut short", missing, t.attached)
	}
	return nil
}
