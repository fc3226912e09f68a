package tool

import (
	"math"
	"slices"

	"github.com/agenthost/agenthost/spec/wire"
)

// checkMCP refuses arguments that could not reach a server as they were meant. What they mean is its own business.
func (i Invocation) checkMCP() error {
	arguments, ok := i.Arguments.(map[string]any)
	if !ok && i.Arguments != nil {
		return wire.Errorf(wire.CodeRequestInvalid, "the arguments of %s must be a JSON object", i.Tool)
	}
	if mayBeRounded(arguments) {
		return wire.Errorf(wire.CodeRequestInvalid, "a whole number above 2^53 would reach %s rounded; give it as a string", i.Tool)
	}
	return nil
}

// mayBeRounded finds what could be a 64-bit ID. The runtime holds numbers as floats, so it might name another record by now.
func mayBeRounded(value any) bool {
	switch value := value.(type) {
	case float64:
		return math.Abs(value) >= 1<<53 && math.Abs(value) <= 1<<64
	case []any:
		return slices.ContainsFunc(value, mayBeRounded)
	case map[string]any:
		for _, member := range value {
			if mayBeRounded(member) {
				return true
			}
		}
	}
	return false
}
