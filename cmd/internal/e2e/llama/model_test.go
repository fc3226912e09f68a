//go:build llama

package llama

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// answer is all that the model can say. Each of its letters is a token.
const answer = "OK"

// The types of GGUF's values and of llama.cpp's tokens.
const (
	ggufUint32, ggufInt32, ggufFloat32, ggufString, ggufArray uint32 = 4, 5, 6, 8, 9

	normalToken, controlToken, byteToken int32 = 1, 3, 6
)

// gguf is a model file's header, or a part of it.
type gguf struct {
	bytes.Buffer
	entries uint64
}

func put[T any](g *gguf, values ...T) {
	for _, value := range values {
		must.Do(binary.Write(g, binary.LittleEndian, value))
	}
}

func (g *gguf) text(texts ...string) {
	for _, text := range texts {
		put(g, uint64(len(text)))
		g.WriteString(text)
	}
}

func (g *gguf) key(name string, types ...uint32) *gguf {
	g.entries++
	g.text(name)
	put(g, types...)
	return g
}

func (g *gguf) align() { g.Write(make([]byte, -g.Len()&31)) }

// vocabulary has every byte, and every run of up to three small letters, which keeps prompts short.
func vocabulary() (tokens []string, types []int32) {
	tokens, types = []string{"<unk>", "<s>", "</s>"}, []int32{controlToken, controlToken, controlToken}
	for b := range 256 {
		tokens, types = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(types, byteToken)
	}
	runs := []string{""}
	for range 3 {
		var longer []string
		for _, run := range runs {
			for _, letter := range "▁abcdefghijklmnopqrstuvwxyz" {
				longer = append(longer, run+string(letter))
			}
		}
		runs, tokens, types = longer, append(tokens, longer...), append(types, slices.Repeat([]int32{normalToken}, len(longer))...)
	}
	return tokens, types
}

// tinyModel is a llama whose one layer adds nothing, so each token follows from the last alone:
// a letter of the answer leads to the next, its last letter to the end, and all else to its first.
func tinyModel() []byte {
	const width, end = 32, 2
	tokens, types := vocabulary()
	embedding, output := make([]float32, len(tokens)*width), make([]float32, len(tokens)*width)
	var said []int
	for _, letter := range answer {
		said = append(said, slices.Index(tokens, fmt.Sprintf("<0x%02X>", letter)))
	}
	for token := range tokens {
		embedding[token*width+slices.Index(said, token)+1] = 1
	}
	for step, next := range append(said, end) {
		output[next*width+step] = 20
	}

	var keys, tensors, data, file gguf
	keys.key("general.architecture", ggufString).text("llama")
	for name, value := range map[string]uint32{
		"context_length": 1 << 16, "embedding_length": width, "feed_forward_length": width, "block_count": 1, "attention.head_count": 1,
	} {
		put(keys.key("llama."+name, ggufUint32), value)
	}
	put(keys.key("llama.attention.layer_norm_rms_epsilon", ggufFloat32), float32(1e-5))
	keys.key("tokenizer.ggml.model", ggufString).text("llama")
	put(keys.key("tokenizer.ggml.tokens", ggufArray, ggufString), uint64(len(tokens)))
	keys.text(tokens...)
	put(keys.key("tokenizer.ggml.token_type", ggufArray, ggufInt32), uint64(len(types)))
	put(&keys, types)

	tensor := func(name string, weights []float32) {
		put(tensors.key(name+".weight", 2), width, uint64(len(weights)/width))
		put(&tensors, uint32(0)) // of 32-bit floats
		put(&tensors, uint64(data.Len()))
		put(&data, weights)
	}
	tensor("token_embd", embedding)
	tensor("output", output)
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		tensor(name, slices.Repeat([]float32{1}, width))
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		tensor("blk.0."+name, make([]float32, width*width))
	}

	file.WriteString("GGUF")
	put(&file, uint32(3))
	put(&file, tensors.entries, keys.entries)
	put(&file, keys.Bytes(), tensors.Bytes())
	file.align()
	return append(file.Bytes(), data.Bytes()...)
}
