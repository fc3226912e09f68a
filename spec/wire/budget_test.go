package wire_test

import (
	"fmt"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func readAs[T any, P interface {
	*T
	UnmarshalText([]byte) error
}](text string) string {
	var value T
	if P(&value).UnmarshalText([]byte(text)) != nil {
		return "refused"
	}
	return fmt.Sprint(value)
}

func TestLimitsAndPricesAreReadExactlyOrRefused(t *testing.T) {
	for _, c := range []struct {
		read    func(string) string
		good    map[string]string
		refused []string
	}{
		{readAs[wire.TokenLimit], map[string]string{" 500000 ": "500000"}, []string{"", "0", "-1", "1.5", "1,000", "500k", "1000000000000001"}},
		{readAs[wire.CostLimit], map[string]string{"2.50": "2.5", ".5": "0.5", "1e-7": "0.0000001"}, []string{"", "0", "0.00", "-1", "$1", "2,50", "1e13", "1e-13", "NaN"}},
		{readAs[wire.Price], map[string]string{"3, 15": "3,15,3", "1.25,10,0.125": "1.25,10,0.125", "0,0": "0,0,0"}, []string{"", "3", "3,", "1,2,3,4", "-1,2", "1.25,0.125,10"}},
	} {
		for text, want := range c.good {
			must.Equal(t, text, c.read(text), want)
		}
		for _, text := range c.refused {
			must.Equal(t, text, c.read(text), "refused")
		}
	}
}
