package cache

import (
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// window is small because it sets the encoder's memory, which the host keeps.
const window = 128 << 10

// encoder takes its memory at the first use. Making it fails only for a bad option.
var encoder, _ = zstd.NewWriter(nil,
	zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window),
	zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(false))

// compress returns one frame, or nothing for an empty log.
func compress(log []byte) []byte { return encoder.EncodeAll(log, nil) }

// decompress gives up as soon as the frames yield more than size bytes.
func decompress(frames []byte, size int) ([]byte, error) {
	d, err := zstd.NewReader(nil,
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxLogBytes), zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return nil, err
	}
	defer d.Close()
	log, err := d.DecodeAll(frames, make([]byte, 0, size))
	if err == nil && len(log) != size {
		err = fmt.Errorf("got %d bytes, not %d", len(log), size)
	}
	return log, err
}
